#include "parvac/model/forecast.hpp"

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "seeded.hpp"

namespace parvac::model
{
namespace
{

using namespace std::chrono_literals;

constexpr PagePrices prices{1, 2, 20};
constexpr Rate rate{10'000};

// A table on the disk, far larger than the ring.
struct Table {
    std::vector<int> dead_rows; // on each page
    std::vector<int> index_pages;
    bool first_vacuum = true; // else only pages with dead rows are not all-visible
    double capacity = 1e9;    // of the memory, in items
    double statistics = 1;    // what they count of the dead rows
    double index_dirtied = 1; // less where dead entries lie together
};

Table even_table(int pages, int dead_per_page, std::vector<int> index_pages)
{
    return {std::vector(pages, dead_per_page), std::move(index_pages)};
}

// Goes through a table page by page as the server does, and keeps each forecast.
class WatchedVacuum
{
public:
    WatchedVacuum(Table table, test::Random &random) : table_(std::move(table)), random_(random)
    {
        survey();
        reading_.left_unsettled = 0;
        Progress &progress = reading_.progress;
        PageCount round_start = 0;
        double items = 0;
        for (PageCount block = 0; block < pages(); block++) {
            progress.scanned = block;
            if (items >= table_.capacity)
                remove(std::exchange(round_start, block), block, std::exchange(items, 0));
            if (is_changed(block))
                spend(prices.miss + prices.dirty);
            if (table_.dead_rows[block] > 0) {
                progress.dead_items = items += table_.dead_rows[block];
                progress.memory_used = items / table_.capacity;
                reading_.left_unsettled++;
            }
        }
        progress.scanned = pages();
        const auto dead_pages = std::ranges::count_if(table_.dead_rows, std::identity());
        if (items > 0 && !indexes_.empty() &&
            (progress.passes_done > 0 || 50 * dead_pages >= std::ssize(table_.dead_rows)))
            remove(round_start, pages(), items);
        progress.stage = Stage::finish;
        read();
    }

    [[nodiscard]] const std::vector<Forecast> &forecasts() const { return forecasts_; }
    [[nodiscard]] int passes() const { return reading_.progress.passes_done; }

    // Of the time left, between these shares of the way.
    [[nodiscard]] double worst_error(double from = 1.0 / 3, double to = 0.9) const
    {
        double worst = -1;
        for (const Forecast &each : forecasts_) {
            if (each.spent < from * reading_.spent || each.spent > to * reading_.spent)
                continue;
            const Seconds left = each.time_left(each.spent, rate, rate).value_or(0s);
            worst =
                std::max(worst, std::abs(left / rate.time_for(reading_.spent - each.spent) - 1));
        }
        return worst >= 0 ? worst : infinity;
    }

private:
    [[nodiscard]] PageCount pages() const { return table_.dead_rows.size(); }
    [[nodiscard]] bool is_changed(PageCount block) const
    {
        return table_.first_vacuum || table_.dead_rows[block] > 0;
    }

    void survey()
    {
        Survey survey;
        survey.prices = prices;
        survey.changed = PageMap(pages());
        for (PageCount block = 0; block < pages(); block++) {
            survey.changed.spread(block, block + 1, is_changed(block) ? 1 : 0);
            survey.dead_rows += table_.statistics * table_.dead_rows[block];
        }
        survey.read = survey.changed;
        for (const int size : table_.index_pages)
            indexes_.emplace_back().pages = size;
        survey.indexes = indexes_;
        forecaster_ = Forecaster(survey);
    }

    void remove(PageCount from, PageCount to, double items)
    {
        Progress &progress = reading_.progress;
        progress.stage = Stage::indexes;
        read();
        for (int index = 0; index < std::ssize(indexes_); index++) {
            const Cost before = reading_.spent;
            const int size = table_.index_pages[index];
            const double dirtied = table_.index_dirtied * (1 - std::pow(1 - 1.0 / size, items));
            for (int page = 0; page < size; page++)
                spend(prices.miss + (random_.chance(dirtied) ? prices.dirty : 0));
            forecaster_.finish_index(index, reading_.spent - before);
        }
        progress.passes_done++;
        progress.stage = Stage::heap;
        for (PageCount block = from; block < to; block++) {
            if (table_.dead_rows[block] > 0) {
                progress.vacuumed = block;
                spend(prices.miss + prices.dirty);
            }
        }
        progress.stage = Stage::scan;
    }

    void spend(Cost cost)
    {
        reading_.spent += cost;
        if (forecasts_.empty() || reading_.spent >= forecasts_.back().spent + rate.over(100ms))
            read();
    }

    void read()
    {
        reading_.elapsed = reading_.asleep =
            std::chrono::round<Duration>(rate.time_for(reading_.spent));
        reading_.fair_rate = rate;
        reading_.ring_pages = 32;
        forecasts_.push_back(forecaster_.update(reading_));
        reading_.left_unsettled = 0;
    }

    Table table_;
    test::Random &random_;
    std::vector<IndexWork> indexes_;
    Forecaster forecaster_;
    Reading reading_;
    std::vector<Forecast> forecasts_;
};

double worst_error(const Table &table, double from = 1.0 / 3)
{
    test::Random random(1);
    return WatchedVacuum(table, random).worst_error(from);
}

Table random_table(test::Random &random)
{
    Table table;
    const double share = random.magnitude(0.2, 1);
    const int per_page = random.one_of({1, 5, 40});
    for (int page = random.between(5000, 10'000); page > 0; page--)
        table.dead_rows.push_back(random.chance(share) ? per_page : 0);
    for (int index = random.between(0, 6); index > 0; index--)
        table.index_pages.push_back(random.between(500, 2000));
    table.first_vacuum = random.chance(0.5);
    return table;
}

TEST(Forecast, IsCloseFromAThirdOfTheWay)
{
    test::for_many_cases(40, [](test::Random &random) {
        EXPECT_LT(WatchedVacuum(random_table(random), random).worst_error(), 0.15);
    });
}

TEST(Forecast, CountsThePassesThatFullMemoryWillCause)
{
    test::for_many_cases(20, [](test::Random &random) {
        Table table = even_table(10'000, 20, {1500, 800, 2000});
        const int passes = random.between(2, 9);
        table.capacity = 200'000 / (passes - 0.5);
        const WatchedVacuum vacuum(table, random);
        EXPECT_EQ(vacuum.passes(), passes);
        EXPECT_LT(vacuum.worst_error(0.02), 0.15);
    });
}

TEST(Forecast, FractionRisesToOneWhateverTheGuesses)
{
    test::for_many_cases(40, [](test::Random &random) {
        Table table = random_table(random);
        table.statistics = random.one_of({0.0, 0.1, 1.0, 100.0});
        table.index_dirtied = random.magnitude(0.01, 1);
        table.capacity = table.index_pages.empty() ? 1e9 : random.magnitude(2e4, 1e6);
        std::fill_n(table.dead_rows.begin(), random.between(0, 4000), 0);

        const WatchedVacuum vacuum(table, random);
        double before = 0;
        for (const Forecast &each : vacuum.forecasts()) {
            ASSERT_GE(each.fraction_done, before);
            ASSERT_LE(each.fraction_done, 1);
            ASSERT_TRUE(std::isfinite(each.left) && each.left >= 0);
            before = each.fraction_done;
        }
        EXPECT_GT(before, 0.99);
    });
}

TEST(Forecast, FractionIsTheShareOfTheCost)
{
    test::Random random(1);
    const WatchedVacuum vacuum(even_table(5000, 10, {3000, 3000}), random);
    for (const Forecast &each : vacuum.forecasts())
        ASSERT_NEAR(each.fraction_done, each.spent / vacuum.forecasts().back().spent, 0.02);
}

TEST(Forecast, DoesWithoutStatistics)
{
    Table table = even_table(10'000, 10, {1000, 1000});
    table.statistics = 0;
    EXPECT_LT(worst_error(table), 0.1);
}

TEST(Forecast, ExpectsNoMoreDeadRowsThanTheStatisticsHave)
{
    Table table = even_table(10'000, 0, {1000});
    std::fill_n(table.dead_rows.begin(), 3000, 50);
    EXPECT_LT(worst_error(table), 0.1);
}

TEST(Forecast, ExpectsNoPassForAFewDeadRows)
{
    Table table = even_table(10'000, 0, {5000});
    for (int block = 0; block < 10'000; block += 100)
        table.dead_rows[block] = 1;
    EXPECT_LT(worst_error(table, 0), 0.05);
}

TEST(Forecast, LearnsWhatAnIndexCostsFromItsFirstPass)
{
    Table table = even_table(4000, 50, {10'000});
    table.capacity = 40'000;
    table.index_dirtied = 0.2;
    EXPECT_GT(worst_error(table, 0), 1);
    EXPECT_LT(worst_error(table), 0.1);
}

// Nothing is left but a scan that costs 220,000.
class Pace : public testing::Test
{
protected:
    Pace()
    {
        Survey survey;
        survey.prices = prices;
        survey.changed = PageMap(10'000);
        survey.changed.spread(0, 10'000, 10'000);
        survey.read = survey.changed;
        forecaster_ = Forecaster(survey);
    }

    // Scans for ten seconds.
    Forecast run(Rate spending, Rate fair, double share_asleep)
    {
        Forecast forecast;
        for (int step = 0; step < 100; step++) {
            reading_.elapsed += 100ms;
            reading_.asleep += std::chrono::round<Duration>(100ms * share_asleep);
            reading_.spent += spending.over(100ms);
            reading_.progress.scanned = static_cast<PageCount>(reading_.spent / 22);
            reading_.fair_rate = fair;
            forecast = forecaster_.update(reading_);
        }
        return forecast;
    }

    static double seconds(const Forecast &forecast, Rate fair, Rate top, Cost more_spent = 0)
    {
        return forecast.time_left(forecast.spent + more_spent, fair, top).value_or(-1s).count();
    }

private:
    Forecaster forecaster_;
    Reading reading_;
};

TEST_F(Pace, FollowsANewRateAtOnceButNotBeyondItsSpeed)
{
    const Forecast forecast = run({2200}, {2200}, 0.9);
    EXPECT_NEAR(seconds(forecast, {2200}, {2200}), 90, 0.1);
    EXPECT_NEAR(seconds(forecast, {2200}, {2200}, 22'000), 80, 0.1);
    EXPECT_NEAR(seconds(forecast, {1100}, {2200}), 180, 0.1);
    EXPECT_NEAR(seconds(forecast, {4400}, {4400}), 45, 0.1);
    EXPECT_NEAR(seconds(forecast, Rate::unlimited(), Rate::unlimited()), 9, 0.1);
}

TEST_F(Pace, CountsOnWhatOthersLeaveUnusedUntilItsShareChanges)
{
    EXPECT_NEAR(seconds(run({2200}, {1100}, 0.9), {1100}, {2200}), 90, 0.1);
    EXPECT_NEAR(seconds(run({550}, {550}, 0.9), {550}, {2200}), 350, 0.5);
}

TEST_F(Pace, IsTheMeasuredSpeedWhereNoLimitBinds)
{
    const Rate none = Rate::unlimited();
    EXPECT_NEAR(seconds(run({2200}, none, 0), none, none), 90, 0.1);
    EXPECT_NEAR(seconds(run({2200}, {1e6}, 0), {1e6}, {1e6}), 80, 0.1);
}

TEST_F(Pace, IsUnknownOrBoundedWhereNothingMoves)
{
    const Rate none = Rate::unlimited();
    const Forecast forecast = run({0}, none, 0);
    EXPECT_EQ(forecast.time_left(0, none, none), std::nullopt);
    EXPECT_EQ(forecast.time_left(0, {1e-9}, {1e-9}), std::chrono::years(100));
}

} // namespace
} // namespace parvac::model
