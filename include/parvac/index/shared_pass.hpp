// What the processes of a parallel pass share, in its dynamic shared memory segment.
//
// Locking: none. The leader writes everything before it launches the workers, except the dead
// set, which it fills while they start and announces with `stage`. A task belongs to the process
// that set `taken`, until that process sets `done`.
#pragma once

#include <optional>
#include <span>

#include "parvac/index/index_call.hpp"

extern "C" {
#include "executor/instrument.h"
#include "storage/condition_variable.h"
#include "storage/shm_toc.h"
}

namespace parvac::index
{

struct Task {
    int index = 0; // its place in the server's order
    Oid indexrelid = InvalidOid;
    // Before and after the call. None stands for the null that an index's first call must get.
    std::optional<IndexBulkDeleteResult> stats;

    io::ReadOrder read_order = io::ReadOrder::none;
    bool for_workers = false;
    bool for_leader = false;

    pg_atomic_uint32 taken{};
    pg_atomic_uint32 done{};
    model::Time started_at; // the epoch until then
    int raised = 0;         // the SQLSTATE last reported during the call
    Effort effort;
    int worker_pid = 0; // if a worker ran it; then with usage for the leader to add to its own
    pg::Usage usage;
    model::Duration on_disk{};

    [[nodiscard]] bool is_done();
};

// Enough to find the parts of the segment.
struct PassSizes {
    std::size_t tasks = 0;
    std::size_t query_bytes = 0;
    model::DeadSetLayout dead_set; // no words in a cleanup
};

enum class Stage : std::uint32_t { preparing, running, called_off };

struct PassHeader {
    PassSizes sizes;
    Oid relid = InvalidOid;
    plan::Phase phase = plan::Phase::bulk_delete;
    bool workers_may_leave = false;
    budget::Invitation invitation;

    // For each IndexVacuumInfo.
    double heap_tuples = 0;
    bool estimated_count = false;
    int message_level = 0;
    int ring_size = 0;

    int worker_work_mem = 0;
    std::uint64_t query_id = 0;

    pg_atomic_uint32 stage{};
    ConditionVariable stage_changed{};
    pg_atomic_uint32 workers_started{};
    pg_atomic_uint32 workers_left{};
    pg_atomic_uint32 slots_given_up{};
};

// One process's pointers into the segment.
struct SharedPass {
    static constexpr std::uint64_t toc_key = 1;

    PassHeader *header = nullptr;
    std::span<Task> tasks; // the leader's own first
    std::span<char> query;
    model::Word *dead_words = nullptr;

    static SharedPass carve(pg::Carver &carver, const PassSizes &sizes);
    static SharedPass attach(shm_toc *toc);

    void set_stage(Stage stage) const;
    [[nodiscard]] Stage wait_until_prepared() const;

    // The first task that nobody has taken and that this process should, or null.
    [[nodiscard]] Task *take_task(const Participant &self) const;

    void run_task(Participant &self, Task &task, Relation table, Relation index,
                  const intercept::IndexMethods &methods, BufferAccessStrategy strategy) const;
};

} // namespace parvac::index
