// When the supervisor looks at what, so that watching stays cheap on a cluster of any size.
#pragma once

#include <cstdint>
#include <optional>

#include "parvac/model/due.hpp"
#include "parvac/model/units.hpp"

namespace parvac::model
{

// A share of one core. What is not used is saved up to a limit, so that a burst of changes is
// followed at once, and only lasting change is followed more slowly.
class Allowance
{
public:
    constexpr Allowance(double share, Seconds limit) : share_(share), limit_(limit), left_(limit) {}

    void earn(Seconds elapsed);
    void spend(Seconds time) { left_ -= time; }

    [[nodiscard]] bool has_some() const { return left_.count() > 0; }
    [[nodiscard]] bool has_plenty() const { return left_ > limit_ / 2; }

private:
    double share_;
    Seconds limit_;
    Seconds left_;
};

// What is known of the census of one database, or of the list of databases.
struct CensusRecord {
    std::optional<Time> taken_at; // the start of the last that succeeded
    Time tried_at{};              // the start of the last
    int failures = 0;             // in a row
    bool outdated = false;        // a counter has shown a change since
    bool in_doubt = false;        // there may have been a change that no counter shows
    bool dormant = false;         // see is_dormant
    std::int32_t xid_age = 0;     // the database's
};

// Autovacuum leaves a database alone that has no statistics and is far from the server's freeze
// ages, so nothing in it is due. A census must too: from 18 on, reading a page creates the
// statistics.
bool is_dormant(bool has_statistics, Ages ages, Ages server_freeze_ages);

struct CensusNeed {
    enum class Kind : std::uint8_t { routine, outdated, first };

    Kind kind = Kind::routine;
    std::int64_t rank = 0;

    // None if the census should not be taken now. What is outdated waits for the allowance, but
    // not beyond a naptime: autovacuum itself reads pg_class that often.
    static std::optional<CensusNeed> of(const CensusRecord &record, Time now, Duration naptime,
                                        const Allowance &allowance);

    // The greater goes first.
    auto operator<=>(const CensusNeed &) const = default;
};

// How many free worker slots a census or a short vacuum leaves to others.
int slots_left_free(int max_worker_processes);

// Whether to redo now what follows from the counters: a database's count, or the published queue.
bool should_refresh(bool changed, Duration since_last, Duration naptime,
                    const Allowance &allowance);

} // namespace parvac::model
