#include "parvac/index/participant.hpp"
#include "parvac/budget/time_slice.hpp"
#include "parvac/intercept/server_state.hpp"
#include "parvac/io/wal_flush.hpp"
#include "parvac/pg/clock.hpp"

namespace parvac::index
{
namespace
{

using model::Duration;

// How long an unthrottled autovacuum on 15 runs between two delay points.
constexpr Duration throttled_gap = std::chrono::microseconds(100);
constexpr Duration prefetching_gap = std::chrono::milliseconds(2);
constexpr Duration idle_gap = std::chrono::milliseconds(10);

Participant *current_participant;

} // namespace

Participant *Participant::current()
{
    return current_participant;
}

bool Participant::handle_delay(std::chrono::nanoseconds asked)
{
    Participant *self = current();
    if (self == nullptr)
        return false;
    const bool prefetching = self->read_ahead();

    // With a buffer locked, others are waiting. With GIN's pending list locked, inserts could
    // outrun the flush for ever. So the sleep is then no longer than the server's own would be.
    const bool throttled = self->payer.is_throttled();
    std::optional<Duration> limit;
    if (throttled && (!INTERRUPTS_CAN_BE_PROCESSED() || self->is_flushing_pending_list()))
        limit = intercept::CostDelay::current().delay_ms > 0 ? asked : Duration::zero();
    if (self->flushes_own_wal_ && throttled && !limit)
        io::flush_own_wal();
    else
        io::nudge_wal_writer();
    self->pay(limit, true);
    if (throttled && !limit)
        self->payer.give_way(asked);

    intercept::leave_delay(throttled ? throttled_gap : prefetching ? prefetching_gap : idle_gap);
    return true;
}

void Participant::enter()
{
    current_participant = this;
}

void Participant::leave()
{
    end_index();
    intercept::write_back_early(false);
    budget::let_wakers_preempt(false);
    current_participant = nullptr;
}

void Participant::begin_index(Relation index, io::ReadOrder order)
{
    index_ = RelationGetRelid(index);
    index_prefetch_.begin(index, order, payer.top_rate());
}

void Participant::end_index()
{
    index_ = InvalidOid;
    index_prefetch_.end();
}

void Participant::settle(std::optional<Duration> limit)
{
    pay(limit, false);
}

void Participant::tick()
{
    next_tick_ = {};
    keep_up({});
}

bool Participant::read_ahead()
{
    index_prefetch_.advance(payer.top_rate());
    return index_prefetch_.is_on();
}

bool Participant::is_flushing_pending_list() const
{
    return OidIsValid(index_) && pg::holds_metapage_lock(index_);
}

// The server adds the sleep that it asked for to its delay time by itself, when that has ended.
void Participant::pay(std::optional<Duration> limit, bool timed_by_server)
{
    const Duration before = payer.own_spend().asleep;
    const auto timed = [&] {
        return timed_by_server ? payer.own_spend().asleep - before : Duration::zero();
    };

    const budget::Debt debt = payer.charge(limit);
    do
        keep_up(timed());
    while (payer.sleep_towards(debt));
    payer.report_delay_time(timed());
}

void Participant::keep_up(Duration timed_by_server)
{
    if (intercept::apply_held_reload())
        budget::publish_settings();

    const model::Time now = pg::now();
    if (now < next_tick_)
        return;
    next_tick_ = now + budget::tick_interval;
    payer.check_ages();
    intercept::write_back_early(payer.boost() != budget::Boost::none);
    budget::let_wakers_preempt(payer.gives_way());
    // The WAL writer gives way to no client. But a boost must not make the vacuum slower.
    flushes_own_wal_ = payer.has_outrun_plain_rate(now);
    on_tick();
    payer.report_delay_time(timed_by_server);
}

} // namespace parvac::index
