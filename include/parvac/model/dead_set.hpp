// The dead set answers "is this heap TID dead?", once for every entry of every index.
//
// A lookup costs what its cache misses cost, so the set is as small as a form with few branches
// can be. Every page gets `stride` slots, the highest dead offset of any page. With dead TIDs
// (10,1), (10,3) and (13,2) the stride is 3, and the three forms are:
//
//   flat     a bit for each slot of pages 10 to 13       101 000 000 010
//   ranked   a bit for each page, and slots only for     1001 -> 101 010
//            the pages that have a dead TID
//   list     the numbers of the dead slots, in order     0, 2, 10
//
// A false positive would delete a live index entry, so every lookup checks its bounds, and the
// writer refuses whatever its layout has no place for.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace parvac::model
{

using Block = std::uint32_t;
using Offset = std::uint16_t; // from 1
using Word = std::uint64_t;

// What a first walk over the dead TIDs learns. Pages come in ascending order, and so do the
// offsets of a page.
struct DeadShape {
    Block first_block = 0;
    Block last_block = 0;
    Offset max_offset = 0;
    std::uint64_t pages = 0;
    std::uint64_t tids = 0;

    void add(Block block, std::span<const Offset> offsets);
};

enum class DeadSetForm : std::uint8_t { flat, ranked, list };

// All that a process needs, beside the words themselves, to read a set.
struct DeadSetLayout {
    DeadSetForm form = DeadSetForm::flat;
    Block first_block = 0;
    std::uint32_t block_count = 0;
    std::uint32_t stride = 0;
    std::size_t directory_words = 0;
    std::size_t words = 0; // the directory included

    static DeadSetLayout of(const DeadShape &shape, DeadSetForm form);

    // The fastest form that fits, if any does.
    static std::optional<DeadSetLayout> choose(const DeadShape &shape, std::size_t max_bytes);

    [[nodiscard]] std::size_t bytes() const { return words * sizeof(Word); }
};

// A read-only view of words that a DeadSetWriter has filled.
class DeadSet
{
public:
    // ranked: a directory word has the bits of 32 pages, and above them the number of dead pages
    // before those.
    static constexpr unsigned pages_per_group = 32;
    // list: a directory word says where the slot numbers with the same high bits begin, so that
    // the list holds only their low 16 bits, four to a word.
    static constexpr unsigned entry_bits = 16;
    static constexpr unsigned word_bits = 64;
    static constexpr unsigned entries_per_word = word_bits / entry_bits;

    DeadSet() = default;
    DeadSet(const DeadSetLayout &layout, const Word *words)
        : layout_(layout), directory_(words), body_(words + layout.directory_words)
    {
    }

    [[nodiscard]] DeadSetForm form() const { return layout_.form; }
    [[nodiscard]] std::size_t bytes() const { return layout_.bytes(); }

    // For callers that have looked at the form once, outside their loop.
    template <DeadSetForm Form> [[nodiscard]] bool contains(Block block, Offset offset) const
    {
        // Both wrap around to beyond their bound when they are below it.
        const std::uint64_t page = std::uint64_t{block} - layout_.first_block;
        const std::uint32_t slot = offset - 1U;
        const Word in_range = Word{page < layout_.block_count} & Word{slot < layout_.stride};

        if constexpr (Form == DeadSetForm::flat) {
            // Index order makes the bounds as unpredictable as the answer, so do not branch.
            return (bit((page * layout_.stride + slot) & -in_range) & in_range) != 0;
        } else if constexpr (Form == DeadSetForm::ranked) {
            const Word group = directory_[(page & -in_range) / pages_per_group];
            const unsigned place = page % pages_per_group;
            if (((group >> place) & in_range) == 0)
                return false;
            const Word rank =
                (group >> pages_per_group) + std::popcount(group & ((Word{1} << place) - 1));
            return bit(rank * layout_.stride + slot) != 0;
        } else {
            return in_range != 0 && is_listed(page * layout_.stride + slot);
        }
    }

    [[nodiscard]] bool contains(Block block, Offset offset) const;

    // Counted from the words, to check them against their source.
    [[nodiscard]] std::uint64_t population() const;

private:
    [[nodiscard]] Word bit(std::uint64_t number) const
    {
        return (body_[number / word_bits] >> (number % word_bits)) & 1;
    }

    [[nodiscard]] std::uint16_t entry(std::uint64_t place) const
    {
        return static_cast<std::uint16_t>(body_[place / entries_per_word] >>
                                          (place % entries_per_word * entry_bits));
    }

    [[nodiscard]] bool is_listed(std::uint64_t number) const
    {
        const auto wanted = static_cast<std::uint16_t>(number);
        std::uint64_t first = directory_[number >> entry_bits];
        std::uint64_t count = directory_[(number >> entry_bits) + 1] - first;
        if (count == 0)
            return false;
        while (count > 1) {
            const std::uint64_t half = count / 2;
            first += entry(first + half) <= wanted ? half : 0;
            count -= half;
        }
        return entry(first) == wanted;
    }

    DeadSetLayout layout_;
    const Word *directory_ = nullptr;
    const Word *body_ = nullptr;
};

// Fills layout.words words, on a second walk over the TIDs that gave the layout its shape.
class DeadSetWriter
{
public:
    DeadSetWriter(const DeadSetLayout &layout, Word *words);

    void add(Block block, std::span<const Offset> offsets);

    // Nothing, if a TID was out of order or outside the shape.
    std::optional<DeadSet> finish();

private:
    [[nodiscard]] bool has_room(std::uint64_t page, std::span<const Offset> offsets) const;
    void set_bits(std::uint64_t first_bit, std::span<const Offset> offsets);
    void append_to_list(std::uint64_t first_number, std::span<const Offset> offsets);

    DeadSetLayout layout_;
    std::span<Word> directory_;
    std::span<Word> body_;
    std::uint64_t next_page_ = 0;
    std::uint64_t pages_ = 0;
    std::uint64_t tids_ = 0;
    std::size_t next_bucket_ = 0;
    bool refused_ = false;
};

} // namespace parvac::model
