// Keeps the kernel reading ahead of an access method's walk over an index. Where the method is in
// the index is private to it, so this goes by the number of pages that the process has touched.
#pragma once

#include "parvac/io/advice.hpp"

namespace parvac::io
{

// How one call of an access method reads its index.
enum class ReadOrder : std::uint8_t {
    none,     // little or nothing
    physical, // from the first page to the last
    unknown,  // most pages, in an order of its own
};

class IndexPrefetch
{
public:
    void begin(Relation index, ReadOrder order, model::Rate rate);

    [[nodiscard]] bool is_on() const { return next_ < pages_; }

    // To be called at each delay point. Buffers may be locked.
    void advance(model::Rate rate);

    // Closes the file, and raises no error.
    void end();

private:
    Adviser adviser_;
    ReadOrder order_ = ReadOrder::none;
    BlockNumber pages_ = 0;
    BlockNumber next_ = 0;
    std::int64_t room_ = 0; // for pages that wait in the kernel's cache
    std::int64_t advised_ = 0;
    std::int64_t touched_before_ = 0;
    std::int64_t read_before_ = 0;
};

} // namespace parvac::io
