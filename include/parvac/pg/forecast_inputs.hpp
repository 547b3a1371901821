// What the server shows of the work that is before this process's vacuum.
#pragma once

#include <optional>

#include "parvac/model/forecast.hpp"
#include "parvac/pg/buffers.hpp"

namespace parvac::pg
{

// Nothing before and after the server's vacuum, and while track_activities is off.
std::optional<model::Progress> vacuum_progress();

// Looks pages up in shared buffers, without reading or pinning them.
class BufferSample
{
public:
    explicit BufferSample(Relation relation) : file_(RelationFile::of(relation)) {}

    void add(BlockNumber block);
    [[nodiscard]] model::Buffered shares() const;

private:
    RelationFile file_;
    int pages_ = 0;
    int resident_ = 0;
    int dirty_ = 0;
};

} // namespace parvac::pg
