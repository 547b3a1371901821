// checksum(bytea): the CRC-32C that ends a history file. SQL has it only from PostgreSQL 18 on.

extern "C" {
#include "postgres.h"

#include "fmgr.h"
#include "port/pg_crc32c.h"
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#pragma GCC visibility push(default)

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(checksum);
Datum checksum(PG_FUNCTION_ARGS)
{
    const bytea *bytes = PG_GETARG_BYTEA_PP(0);
    pg_crc32c sum = 0;
    INIT_CRC32C(sum);
    COMP_CRC32C(sum, VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes));
    FIN_CRC32C(sum);
    PG_RETURN_INT64(sum);
}

#pragma GCC visibility pop
}
