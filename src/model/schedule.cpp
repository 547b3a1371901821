#include <algorithm>

#include "parvac/model/schedule.hpp"

namespace parvac::model
{
namespace
{

// A new worker costs more than ten tiny tables. So in a long queue, one that is connected goes on
// in its database for a moment, although a more urgent table waits in another.
constexpr std::size_t long_queue = 100;
constexpr Duration shortest_stay = std::chrono::milliseconds(250);

template <typename T, typename Test>
std::optional<std::size_t> first_of(std::span<const T> items, const Test &test)
{
    const auto found = std::ranges::find_if(items, test);
    return found != items.end() ? std::optional(found - items.begin()) : std::nullopt;
}

bool lingers(const Lane &lane)
{
    return !lane.busy && lane.database != 0;
}

std::optional<Move> stay_in_database(std::span<const Candidate> candidates,
                                     std::span<const Lane> lanes)
{
    if (candidates.size() < long_queue || candidates.front().at_risk)
        return std::nullopt;
    for (std::size_t i = 0; i < lanes.size(); i++) {
        if (!lingers(lanes[i]) || lanes[i].worker_age >= shortest_stay)
            continue;
        const auto next = first_of(candidates, [&](const Candidate &candidate) {
            return candidate.database == lanes[i].database && candidate.is_short;
        });
        if (next)
            return Move{Move::Kind::start, i, *next};
    }
    return std::nullopt;
}

// A worker that lingers elsewhere gives up its slot, so that counts as free.
std::optional<std::size_t> lane_for(const Candidate &candidate, std::span<const Lane> lanes,
                                    const Room &room)
{
    const int kept = room.slots_kept_from(candidate);
    const auto connected = first_of(lanes, [&](const Lane &lane) {
        return lingers(lane) && lane.database == candidate.database;
    });
    if (connected && room.free_slots >= kept)
        return connected;

    const auto empty =
        first_of(lanes.first(room.lanes), [](const Lane &lane) { return lane.database == 0; });
    if (empty && room.free_slots > kept)
        return empty;
    return room.free_slots >= kept ? first_of(lanes, lingers) : std::nullopt;
}

} // namespace

Move next_move(std::span<const Candidate> candidates, std::span<const Lane> lanes, const Room &room)
{
    const auto busy = std::ranges::count_if(lanes, &Lane::busy);
    const auto busy_long =
        std::ranges::count_if(lanes, [](const Lane &lane) { return lane.busy && !lane.is_short; });

    Move move;
    if (busy < room.lanes) {
        if (const auto stay = room.free_slots >= room.kept_slots
                                  ? stay_in_database(candidates, lanes)
                                  : std::nullopt)
            return *stay;

        bool long_may_start = busy_long + 1 < room.lanes;
        for (std::size_t i = 0; i < candidates.size(); i++) {
            const bool is_favored = candidates[i].is_short || candidates[i].at_risk;
            if (!is_favored && !long_may_start)
                continue;
            if (const auto lane = lane_for(candidates[i], lanes, room))
                return {Move::Kind::start, *lane, i, move.lack};
            move.lack = is_favored ? Move::Lack::slot_for_short : Move::Lack::slot_for_long;
            long_may_start = false;
            if (is_favored)
                break;
        }
    }

    if (busy == busy_long && room.free_slots >= room.kept_slots &&
        std::ranges::any_of(candidates, &Candidate::is_short)) {
        const auto misjudged = first_of(lanes, [](const Lane &lane) {
            return lane.busy && lane.taken_for_short && lane.yields;
        });
        if (misjudged)
            return {Move::Kind::cancel, *misjudged, 0, move.lack};
    }
    return move;
}

} // namespace parvac::model
