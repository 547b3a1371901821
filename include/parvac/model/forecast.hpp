// When a vacuum will end: the cost that it has yet to spend, over the rate at which it spends.
//
// The cost is that of the pages which each phase reads and dirties. Say 1,000 pages that are not
// all-visible hold 500 dead rows, an index has 400 pages, and nothing is in shared buffers:
//
//   scan    1,000 x (miss + dirty)                        22,000
//   index     400 x (miss + dirty x (1 - e^(-500/400)))    6,500   for each pass
//   heap      500 x (miss + dirty)                        11,000
//
// These are first guesses. What the vacuum has really found and spent takes their place as it goes.
#pragma once

#include <optional>
#include <span>

#include "parvac/model/page_map.hpp"
#include "parvac/model/units.hpp"

namespace parvac::model
{

struct PagePrices {
    Cost hit = 0;
    Cost miss = 0;
    Cost dirty = 0;
};

// The shares of some pages that are in shared buffers, and that are dirty there.
struct Buffered {
    double resident = 0;
    double dirty = 0;
};

struct IndexWork {
    double pages = 0;
    double entries_per_row = 1;
    Buffered buffered;
    bool read_by_pass = true;
    bool read_by_cleanup = false;

    // The forecaster's own.
    double correction = 1; // what its last pass cost, over the guess
    bool done = false;     // in this pass
};

// What is known of the table before the vacuum starts.
struct Survey {
    PagePrices prices;
    PageMap read;    // the pages that the scan will not skip
    PageMap changed; // those of them on which it may have work
    Buffered buffered;
    double dead_rows = 0;         // by the statistics
    std::span<IndexWork> indexes; // empty if they will not be vacuumed
    bool may_bypass_indexes = true;
};

enum class Stage : std::uint8_t { scan, indexes, heap, cleanup, finish };

// The server's progress counters.
struct Progress {
    Stage stage = Stage::scan;
    PageCount scanned = 0;
    PageCount vacuumed = 0;
    int passes_done = 0;
    double dead_items = 0;  // for the next pass; those of the last until there are new ones
    double memory_used = 0; // the share of it that they take
};

struct Reading {
    Progress progress;
    // Of the pages scanned since the last reading, at most so many have dead items.
    double left_unsettled = infinity;
    Duration elapsed{};
    Cost spent = 0;
    Duration asleep{}; // of all its processes
    Rate fair_rate;
    double ring_pages = 0; // a page that it reads in stays until it has read so many more
    bool failsafe = false;
};

// The outcome of a reading, from which anyone can tell the time left at a later moment.
struct Forecast {
    double fraction_done = 0;
    Cost spent = 0;
    Cost left = 0;
    Rate fair_rate;
    Rate obtained{0}; // lately, at that fair rate
    Rate speed;       // while awake; unlimited if not known

    // Takes the present values. Nothing for an unthrottled vacuum that has yet to show its speed.
    [[nodiscard]] std::optional<Seconds> time_left(Cost spent_now, Rate fair_now,
                                                   Rate top_now) const;
};

class Forecaster
{
public:
    Forecaster() = default;
    explicit Forecaster(const Survey &survey);

    // Wants a reading at the start of each pass, and as many between as there are.
    Forecast update(const Reading &reading);

    // May be repeated within a pass.
    void finish_index(int index, Cost cost);

    [[nodiscard]] PageCount scanned() const { return last_.progress.scanned; }

    // Their pages and buffers may be brought up to date before a pass.
    [[nodiscard]] std::span<IndexWork> indexes() const { return survey_.indexes; }

private:
    // A measured ratio, such as cost per page.
    struct Tally {
        double amount = 0;
        double units = 0;

        void add(double more_amount, double more_units, double keep = 1);
        // The guess counts as much as a small part of all the units that there will be.
        [[nodiscard]] double ratio(double guess, double all_units) const;
    };

    struct Dead {
        double items = 0;
        double pages = 0;
    };

    void begin_round();
    void observe_work(const Reading &reading);
    void observe_pace(const Reading &reading);

    [[nodiscard]] Cost read_price(const Buffered &buffered) const;
    [[nodiscard]] Cost guess_scan(PageCount from, PageCount to) const;
    [[nodiscard]] Cost guess_index(const IndexWork &index, double items, bool is_next) const;
    [[nodiscard]] Cost pass_cost(double items, bool is_next) const;
    [[nodiscard]] Cost heap_page_price(double pages, double rounds) const;
    [[nodiscard]] Dead dead_to_come() const;
    [[nodiscard]] Cost removal_left() const;
    [[nodiscard]] Cost cost_left() const;

    Survey survey_;
    Reading last_;
    Forecast forecast_;

    // A round is a part of the scan, with the passes over the indexes and the heap that follow it.
    int round_ = 0;
    PageCount round_start_ = 0;
    double items_ = 0;
    PageMap dead_pages_;
    double stale_items_ = 0;
    double capacity_ = infinity; // in items
    Cost accounted_ = 0;         // spent before this stage, and on its finished indexes

    Tally scan_cost_;   // per unit of the guess
    Tally heap_cost_;   // per page
    Tally items_found_; // per changed page
    Tally pages_found_; // with dead items, likewise
    Tally obtained_;    // cost per second
    Tally speed_;       // cost per second awake
};

} // namespace parvac::model
