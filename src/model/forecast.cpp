#include "parvac/model/forecast.hpp"

#include <algorithm>
#include <cmath>

namespace parvac::model
{
namespace
{

constexpr double weight_of_guess = 0.02;

// The server leaves the indexes alone if fewer of the table's pages have dead items.
constexpr double bypass_share = 0.02;

// Once the scan has found this many times what the statistics know of, they are out of date.
constexpr double statistics_slack = 1.1;

// How far back rates are averaged.
constexpr Seconds rate_memory{30};

// Cost is charged in lumps, so a shorter time at one rate says little.
constexpr Seconds least_rate_sample{1};

// Keeps the end within what a timestamp can hold.
constexpr Seconds longest_forecast = std::chrono::years(100);

int round_of(const Progress &progress)
{
    return progress.passes_done - (progress.stage == Stage::heap ? 1 : 0);
}

} // namespace

std::optional<Seconds> Forecast::time_left(Cost spent_now, Rate fair_now, Rate top_now) const
{
    // It gets more than its share for as long as others leave theirs unused.
    const Rate allowed =
        fair_now == fair_rate ? std::max(fair_now, std::min(obtained, top_now)) : fair_now;
    const Rate rate = std::min(allowed, speed);
    if (!rate.is_limited() || rate.per_second <= 0)
        return std::nullopt;
    const Cost cost = std::clamp(left - (spent_now - spent), 0.0, left);
    return std::min(rate.time_for(cost), longest_forecast);
}

void Forecaster::Tally::add(double more_amount, double more_units, double keep)
{
    amount = amount * keep + more_amount;
    units = units * keep + more_units;
}

double Forecaster::Tally::ratio(double guess, double all_units) const
{
    const double weight = weight_of_guess * all_units + 1;
    return (amount + guess * weight) / (units + weight);
}

Forecaster::Forecaster(const Survey &survey) : survey_(survey), dead_pages_(survey.read.pages()) {}

Forecast Forecaster::update(const Reading &reading)
{
    const Cost step = std::max(reading.spent - last_.spent, 0.0);
    observe_work(reading);
    observe_pace(reading);
    last_ = reading;

    // Each step takes its share of what was not yet done, so that bad news only slows the fraction.
    forecast_.spent = reading.spent;
    forecast_.left = cost_left();
    if (step > 0) {
        const double gain = (1 - forecast_.fraction_done) * step / (step + forecast_.left);
        forecast_.fraction_done = std::min(forecast_.fraction_done + gain, 1.0);
    }
    return forecast_;
}

void Forecaster::finish_index(int index, Cost cost)
{
    if (last_.progress.stage != Stage::indexes || index >= std::ssize(survey_.indexes))
        return;
    IndexWork &work = survey_.indexes[index];
    if (work.done)
        return;
    work.done = true;
    accounted_ += cost;
    if (const Cost guess = guess_index(work, items_, true); guess > 0)
        work.correction = cost / guess;
}

void Forecaster::begin_round()
{
    if (items_ > 0)
        capacity_ = items_;
    stale_items_ = items_;
    items_ = 0;
    round_start_ = last_.progress.scanned;
    dead_pages_ = PageMap(survey_.read.pages());
}

void Forecaster::observe_work(const Reading &reading)
{
    const Progress &before = last_.progress;
    const Progress &now = reading.progress;
    const bool same_round = round_of(now) == round_;
    if (!same_round) {
        round_ = round_of(now);
        begin_round();
    }

    // A step that spans two stages cannot be split between them, but a pass starts with a reading.
    const Cost step = std::max(reading.spent - last_.spent, 0.0);
    if (same_round && before.stage == Stage::scan && now.stage <= Stage::indexes)
        scan_cost_.add(step, guess_scan(before.scanned, now.scanned));
    if (same_round && before.stage == Stage::heap && now.stage == Stage::heap)
        heap_cost_.add(step, dead_pages_.between(before.vacuumed, now.vacuumed));

    const bool is_stale = now.dead_items == stale_items_ && items_ == 0 &&
                          now.stage != Stage::indexes && now.stage != Stage::heap;
    const double found = is_stale ? 0 : std::max(now.dead_items - items_, 0.0);
    const double changed = survey_.changed.between(before.scanned, now.scanned);
    items_ += found;
    items_found_.add(found, changed);
    const double with_dead = std::min({found, changed, reading.left_unsettled});
    pages_found_.add(with_dead, changed);
    dead_pages_.spread(before.scanned, now.scanned, with_dead);
    if (round_ == 0 && items_ > 0 && now.memory_used > 0)
        capacity_ = items_ / std::min(now.memory_used, 1.0);

    if (!same_round || now.stage != before.stage) {
        accounted_ = reading.spent;
        for (IndexWork &index : survey_.indexes)
            index.done = false;
    }
}

void Forecaster::observe_pace(const Reading &reading)
{
    const Cost step = std::max(reading.spent - last_.spent, 0.0);
    const Seconds time = reading.elapsed - last_.elapsed;
    const double keep = rate_memory / (rate_memory + time);

    // Sleeps of several processes overlap, so this errs towards a vacuum that its budget holds
    // back.
    const Seconds awake = std::max<Seconds>(time - (reading.asleep - last_.asleep), {});
    speed_.add(step, awake.count(), keep);
    const bool has_speed = speed_.amount > 0 && speed_.units > 0;
    forecast_.speed = has_speed ? Rate{speed_.amount / speed_.units} : Rate::unlimited();

    if (reading.fair_rate == last_.fair_rate)
        obtained_.add(step, time.count(), keep);
    else
        obtained_ = {};
    const bool has_sample = obtained_.units >= least_rate_sample.count();
    forecast_.obtained = Rate{has_sample ? obtained_.amount / obtained_.units : 0};
    forecast_.fair_rate = reading.fair_rate;
}

Cost Forecaster::read_price(const Buffered &buffered) const
{
    return std::lerp(survey_.prices.miss, survey_.prices.hit, buffered.resident);
}

Cost Forecaster::guess_scan(PageCount from, PageCount to) const
{
    return survey_.read.between(from, to) * read_price(survey_.buffered) +
           survey_.changed.between(from, to) * survey_.prices.dirty * (1 - survey_.buffered.dirty);
}

// As if the dead entries lay at random. A page that was in the buffers anyway stays dirty there
// from one pass to the next; the others are written out.
Cost Forecaster::guess_index(const IndexWork &index, double items, bool is_next) const
{
    if (!index.read_by_pass || index.pages <= 0)
        return 0;
    const double with_dead = 1 - std::exp(-items * index.entries_per_row / index.pages);
    const double clean = 1 - (is_next ? index.buffered.dirty : index.buffered.resident);
    return index.pages * (read_price(index.buffered) + survey_.prices.dirty * with_dead * clean);
}

Cost Forecaster::pass_cost(double items, bool is_next) const
{
    Cost cost = 0;
    for (const IndexWork &index : survey_.indexes) {
        if (!(is_next && index.done))
            cost += index.correction * guess_index(index, items, is_next);
    }
    return cost;
}

// A page is still dirty from the scan, unless it has had to leave the ring since. Noting its
// free space is one more hit.
Cost Forecaster::heap_page_price(double pages, double rounds) const
{
    const PagePrices &prices = survey_.prices;
    const double absent = 1 - survey_.buffered.resident;
    double read_in = absent * survey_.read.between(round_start_, survey_.read.pages()) / rounds;
    for (const IndexWork &index : survey_.indexes)
        read_in += index.read_by_pass ? index.pages * (1 - index.buffered.resident) : 0;
    const double gone = read_in > last_.ring_pages ? absent : 0;
    return heap_cost_.ratio(std::lerp(prices.hit, prices.miss + prices.dirty, gone) + prices.hit,
                            pages);
}

Forecaster::Dead Forecaster::dead_to_come() const
{
    const double all = survey_.changed.total();
    const double ahead = survey_.changed.between(last_.progress.scanned, survey_.changed.pages());
    if (ahead <= 0)
        return {};
    const double per_page = survey_.dead_rows / all;
    double items = ahead * items_found_.ratio(per_page, all);
    // The dead rows may all lie in the part that has been scanned.
    if (items_found_.amount <= statistics_slack * survey_.dead_rows)
        items = std::clamp(survey_.dead_rows - items_found_.amount, 0.0, items);
    return {items, std::min(items, ahead * pages_found_.ratio(std::min(per_page, 1.0), all))};
}

// Of all passes over the indexes and the heap.
Cost Forecaster::removal_left() const
{
    const Progress &now = last_.progress;
    auto [items, pages] = dead_to_come();
    pages += dead_pages_.between(now.stage == Stage::heap ? now.vacuumed : 0, dead_pages_.pages());

    Cost cost = 0;
    if (now.stage == Stage::scan) {
        items += items_;
        const double bypassed = bypass_share * static_cast<double>(survey_.read.pages());
        if (survey_.may_bypass_indexes && round_ == 0 && items <= capacity_ && pages < bypassed)
            return 0;
    } else if (now.stage == Stage::indexes) {
        cost = std::max(pass_cost(items_, true) - (last_.spent - accounted_), 0.0);
    }

    // The last pass takes what the full ones leave.
    const double passes = items >= 1 ? std::max(std::ceil(items / capacity_), 1.0) : 0;
    if (passes > 0) {
        const bool is_next = now.stage == Stage::scan;
        cost += pass_cost(std::min(items, capacity_), is_next);
    }
    if (passes > 1)
        cost += (passes - 2) * pass_cost(capacity_, false) +
                pass_cost(items - (passes - 1) * capacity_, false);

    const double rounds = std::max(passes + (now.stage == Stage::scan ? 0 : 1), 1.0);
    return cost + pages * heap_page_price(pages, rounds);
}

Cost Forecaster::cost_left() const
{
    const Progress &now = last_.progress;
    if (now.stage == Stage::finish)
        return 0;

    Cost cleanup = 0;
    for (const IndexWork &index : survey_.indexes)
        cleanup += index.read_by_cleanup ? index.pages * read_price(index.buffered) : 0;
    if (now.stage == Stage::cleanup)
        return std::max(cleanup - (last_.spent - accounted_), 0.0);

    const PageCount end = survey_.read.pages();
    const Cost scan = guess_scan(now.scanned, end) * scan_cost_.ratio(1, guess_scan(0, end));
    return survey_.indexes.empty() || last_.failsafe ? scan : scan + removal_left() + cleanup;
}

} // namespace parvac::model
