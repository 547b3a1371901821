// The supervisor's side of the scheduler: reads the watches and the lanes, has the model decide,
// and acts.
//
// The invariant: it only adds to autovacuum, which does not know of it and passes over no table.
#pragma once

#include <array>
#include <span>

#include "parvac/daemon/database_watch.hpp"
#include "parvac/daemon/lanes.hpp"
#include "parvac/model/schedule.hpp"
#include "parvac/options/settings.hpp"

namespace parvac::daemon
{

class Scheduler
{
public:
    Scheduler(MemoryContext parent, const std::span<DatabaseWatch> &databases);

    // Lists the tables that are ripe. After each tick and each census.
    void plan(Readings &readings);

    // Takes in the workers' reports, and fills the lanes. It can leave one more worker slot free.
    void dispatch(Readings &readings, bool spares_slot);

    [[nodiscard]] model::Move::Lack lack() const { return lack_; }

private:
    struct Found {
        DatabaseWatch *database;
        std::size_t index;

        [[nodiscard]] TableWatch &watch() const { return database->watches()[index]; }
    };

    [[nodiscard]] std::optional<Found> find(Oid database, Oid table) const;
    std::span<const LaneView> look_at_lanes(Readings &readings);
    void take_in(const Report &report, Readings &readings);
    model::Lane describe(const LaneView &lane, std::size_t number, Readings &readings);
    bool start(const model::Move &move, const model::Room &room, const Readings &readings);
    void cancel(const LaneView &lane, std::size_t number, Readings &readings);

    MemoryContext context_; // of the candidates
    const std::span<DatabaseWatch> &databases_;
    std::span<model::Candidate> candidates_; // the most urgent first
    model::Move::Lack lack_ = model::Move::Lack::nothing;
    std::array<model::Time, options::most_scheduler_workers> canceled_at_{};
    std::optional<model::Time> in_the_way_since_;
};

} // namespace parvac::daemon
