// The leader's side of a parallel pass.
#pragma once

#include "parvac/index/shared_pass.hpp"
#include "parvac/index/vacuum.hpp"

extern "C" {
#include "access/parallel.h"
}

namespace parvac::index
{

class ParallelPass
{
public:
    // info is the server's, for its first index.
    ParallelPass(Vacuum &run, const IndexVacuumInfo &info) : run_(run), info_(info) {}

    // Runs the jobs of the run's current plan with workers, and fills the result slot of each index
    // that was finished. That may be none: what is left runs when the server asks for it. Only an
    // error that a serial vacuum would have met too gets out.
    void lead();

    // Reports how far the pass is, and returns the number of workers that have not exited.
    int look_at_workers();

private:
    int reserve_workers();
    void risk(model::SerialReason reason);
    ErrorData *try_work(const model::DeadSetLayout &dead_set, int workers);
    void work(const model::DeadSetLayout &dead_set, int workers);
    void create_segment(const model::DeadSetLayout &dead_set, int workers);
    void describe_pass(int workers) const;
    void describe_tasks();
    void do_own_share();
    bool is_worth_starting_afresh();
    void wait_for_workers();
    void dismiss_if_stuck(BackgroundWorkerHandle *blocked);
    void collect_results();
    void recover(ErrorData *error);

    Vacuum &run_;
    const IndexVacuumInfo &info_;
    model::SerialReason reason_ = model::SerialReason::none;
    ParallelContext *context_ = nullptr;
    SharedPass shared_; // null unless the segment is mapped
    bool index_failed_ = false;

    ErrorContextCallback worker_context_{};
    int raised_by_worker_ = 0; // the SQLSTATE of the last message from one

    std::optional<model::Time> blocked_since_;
    bool dismissed_ = false;
};

} // namespace parvac::index
