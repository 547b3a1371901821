// The server's headers that every part needs. Include standard headers before this one, and any
// further server header after it, inside extern "C".
#pragma once

extern "C" {
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "utils/rel.h"
}

#if PG_VERSION_NUM < 150000 || PG_VERSION_NUM >= 190000
#error "parvac supports PostgreSQL 15 to 18"
#endif

// Empty on 15, where it would leave the entry points as hidden as the rest.
#undef PGDLLEXPORT
#define PGDLLEXPORT __attribute__((visibility("default")))

namespace parvac::pg
{

// The path of a copy of this library that was loaded before it: see register_library().
inline const char *other_copy = nullptr;

inline PGFunction serving_function(const char *name, PGFunction own)
{
    if (other_copy == nullptr)
        return own;
    return reinterpret_cast<PGFunction>(load_external_function(other_copy, name, true, nullptr));
}

} // namespace parvac::pg

// Begins the definition of a function that SQL can call.
#define PARVAC_SQL_FUNCTION(name)                                                                  \
    static Datum name##_body(PG_FUNCTION_ARGS);                                                    \
    extern "C" {                                                                                   \
    PG_FUNCTION_INFO_V1(name);                                                                     \
    }                                                                                              \
    extern "C" PGDLLEXPORT Datum name(PG_FUNCTION_ARGS)                                            \
    {                                                                                              \
        return parvac::pg::serving_function(#name, name##_body)(fcinfo);                           \
    }                                                                                              \
    static Datum name##_body([[maybe_unused]] PG_FUNCTION_ARGS)
