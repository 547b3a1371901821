// A server with assertions repeats one in a thousand catalog lookups, by lot. Sessions that call
// this draw the same lots, and so touch the same number of pages.
#include "parvac/pg/server.hpp"

extern "C" {
#include "common/pg_prng.h"

PG_MODULE_MAGIC;
}

PARVAC_SQL_FUNCTION(seed_random)
{
    pg_prng_seed(&pg_global_prng_state, PG_GETARG_INT32(0));
    PG_RETURN_VOID();
}
