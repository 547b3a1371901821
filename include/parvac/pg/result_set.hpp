// Rows returned by a set-returning function.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <optional>

#include "parvac/model/units.hpp"
#include "parvac/pg/server.hpp"

extern "C" {
#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/tuplestore.h"
}

namespace parvac::pg
{

// One column's value. A timestamptz goes as its int64, a regclass as its Oid.
struct Field {
    Datum value = 0;
    bool is_null = false;
    bool is_allocated = false;

    Field(std::nullopt_t /*none*/) : is_null(true) {}
    Field(std::same_as<bool> auto flag) : value(BoolGetDatum(flag)) {}
    Field(std::int32_t number) : value(Int32GetDatum(number)) {}
    Field(std::int64_t number) : value(Int64GetDatum(number)) {}
    Field(Oid oid) : value(ObjectIdGetDatum(oid)) {}
    Field(double number) : value(Float8GetDatum(number)) {}
    Field(const char *string)
        : value(string != nullptr ? CStringGetTextDatum(string) : 0), is_null(string == nullptr),
          is_allocated(string != nullptr)
    {
    }
    // An interval.
    Field(model::Seconds time) : is_allocated(true)
    {
        auto *interval = static_cast<Interval *>(palloc0(sizeof(Interval)));
        const double days = std::min<double>(std::floor(time.count() / SECS_PER_DAY), PG_INT32_MAX);
        interval->day = static_cast<int32>(days);
        interval->time = std::llround(std::fmod(time.count(), SECS_PER_DAY) * USECS_PER_SEC);
        value = IntervalPGetDatum(interval);
    }
    Field(ArrayType *array) : value(PointerGetDatum(array)) {}
    template <typename T>
    Field(const std::optional<T> &maybe) : Field(maybe ? Field(*maybe) : Field(std::nullopt))
    {
    }
};

// Rows beyond work_mem go to a temporary file.
class ResultSet
{
public:
    explicit ResultSet(FunctionCallInfo fcinfo)
        : info_(reinterpret_cast<ReturnSetInfo *>(fcinfo->resultinfo)),
          scratch_(AllocSetContextCreate(CurrentMemoryContext, "parvac row", ALLOCSET_SMALL_SIZES))
    {
        InitMaterializedSRF(fcinfo, 0);
    }

    // Runs body, and frees all that it has allocated but the rows that it has added.
    template <typename Body> void in_scratch_memory(const Body &body) const
    {
        MemoryContext outer = MemoryContextSwitchTo(scratch_);
        body();
        MemoryContextSwitchTo(outer);
        MemoryContextReset(scratch_);
    }

    template <typename... Values> void add(const Values &...row) const
    {
        CHECK_FOR_INTERRUPTS();
        constexpr int count = sizeof...(row);
        if (info_->setDesc->natts != count)
            elog(ERROR, "incorrect number of output arguments");

        const std::array<Field, count> fields{Field(row)...};
        std::array<Datum, count> values{};
        std::array<bool, count> nulls{};
        for (int i = 0; i < count; i++) {
            values[i] = fields[i].value;
            nulls[i] = fields[i].is_null;
        }
        tuplestore_putvalues(info_->setResult, info_->setDesc, values.data(), nulls.data());
        for (const Field &field : fields) {
            if (field.is_allocated)
                pfree(DatumGetPointer(field.value));
        }
    }

private:
    ReturnSetInfo *info_;
    MemoryContext scratch_;
};

} // namespace parvac::pg
