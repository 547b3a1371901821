// Typed arrays in the server's memory: palloc'd, or carved from shared memory.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <span>

#include "parvac/pg/guard.hpp"

extern "C" {
#include "storage/lwlock.h"
#include "storage/shmem.h"
}

namespace parvac::pg
{

template <typename T> std::span<T> palloc_span(std::size_t count)
{
    static_assert(survives_longjmp<T>);
    // NOLINTNEXTLINE(bugprone-sizeof-expression): T may be a pointer
    const std::span<T> array(static_cast<T *>(palloc(mul_size(count, sizeof(T)))), count);
    std::uninitialized_value_construct(array.begin(), array.end());
    return array;
}

// Lays out arrays in one block, so that the same code gives the block's size and its pointers.
class Carver
{
public:
    enum class Mode { measure, create, attach };

    Carver() = default;
    Carver(void *block, Mode mode) : block_(static_cast<char *>(block)), mode_(mode) {}

    // Leaves the memory as it is; null while measuring.
    void *take_bytes(std::size_t bytes)
    {
        void *start = mode_ == Mode::measure ? nullptr : block_ + size_;
        size_ = add_size(size_, CACHELINEALIGN(bytes));
        return start;
    }

    template <typename T> std::span<T> take(std::size_t count)
    {
        static_assert(survives_longjmp<T> && alignof(T) <= MAXIMUM_ALIGNOF);
        // NOLINTNEXTLINE(bugprone-sizeof-expression): T may be a pointer
        T *start = static_cast<T *>(take_bytes(mul_size(count, sizeof(T))));
        if (mode_ == Mode::create)
            std::uninitialized_value_construct_n(start, count);
        return {start, mode_ == Mode::measure ? 0 : count};
    }

    template <typename T> T *take_one() { return take<T>(1).data(); }

    [[nodiscard]] std::size_t size() const { return size_; }

private:
    char *block_ = nullptr;
    Mode mode_ = Mode::measure;
    std::size_t size_ = 0;
};

// A part of the main shared memory, with a lock of the same name.
struct SharedRegion {
    const char *name;
    void (*carve)(Carver &carver);
    void (*initialize)(LWLock *lock);
};

// To be called at preload; the regions must outlive the call.
void request_shared_regions(std::initializer_list<const SharedRegion *> regions);

bool is_preloaded();

// Raises an error unless the shared regions exist.
void require_preloaded();

// Runs body with the lock held. After an error, only a rollback releases it.
template <typename Body> void locked(LWLock *lock, LWLockMode mode, const Body &body)
{
    LWLockAcquire(lock, mode);
    body();
    LWLockRelease(lock);
}

// This process's place in an array of MaxBackends elements.
int backend_number();

} // namespace parvac::pg
