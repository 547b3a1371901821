// A process's part in a vacuum or an ANALYZE, and what it does at the server's delay points.
#pragma once

#include "parvac/budget/payer.hpp"
#include "parvac/io/index_prefetch.hpp"

namespace parvac::index
{

struct Vacuum;

class Participant
{
public:
    // The one that this process is, or null. Only for the server's calls, which carry no argument
    // of parvac's: everything else is handed the object.
    static Participant *current();

    // Stands in for the server's sleep; false if the server should sleep as it does without parvac.
    static bool handle_delay(std::chrono::nanoseconds asked);

    // Both raise no error.
    void enter();
    void leave();

    // Around each call of an access method. The end raises no error.
    void begin_index(Relation index, io::ReadOrder order);
    void end_index();

    // Pays for everything that this process has spent so far; with a limit, for no longer than
    // that.
    void settle(std::optional<model::Duration> limit = std::nullopt);

    // What a sleep does every 100 ms, for a process that waits for something else.
    void tick();

    // Null unless it leads a vacuum.
    virtual Vacuum *as_vacuum() { return nullptr; }

    model::RunKind kind = model::RunKind::manual;
    budget::Payer payer;
    int leader = 0; // its backend number

protected:
    // Says whether it has more to do at the next delay point. Buffers may be locked.
    virtual bool read_ahead();

    // Buffers may be locked.
    virtual void on_tick() {}

    [[nodiscard]] virtual bool is_flushing_pending_list() const;

private:
    void pay(std::optional<model::Duration> limit, bool timed_by_server);
    void keep_up(model::Duration timed_by_server);

    model::Time next_tick_;
    bool flushes_own_wal_ = false;
    Oid index_ = InvalidOid;
    io::IndexPrefetch index_prefetch_;
};

} // namespace parvac::index
