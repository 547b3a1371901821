#include "parvac/daemon/census_report.hpp"

namespace parvac::daemon
{
namespace
{

using pg::Carver;

CensusReport carve(Carver &carver, const CensusReport::Sizes &sizes)
{
    carver.take_one<CensusReport::Sizes>();
    CensusReport report;
    report.databases = carver.take<DatabaseRecord>(sizes.databases);
    report.tables = carver.take<TableRecord>(sizes.tables);
    report.temporary_tables = carver.take<monitor::TemporaryTable>(sizes.temporary_tables);
    report.names = carver.take<char>(sizes.names);
    return report;
}

} // namespace

CensusReport CensusReport::allocate(const Sizes &sizes)
{
    Carver measure;
    carve(measure, sizes);
    const std::span<char> block = pg::palloc_span<char>(measure.size());
    *reinterpret_cast<Sizes *>(block.data()) = sizes;
    return in(block);
}

CensusReport CensusReport::in(std::span<char> block)
{
    Carver carver(block.data(), Carver::Mode::attach);
    CensusReport report = carve(carver, *reinterpret_cast<const Sizes *>(block.data()));
    report.block = block;
    return report;
}

} // namespace parvac::daemon
