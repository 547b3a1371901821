#include <algorithm>
#include <array>
#include <cstring>
#include <span>

#include "parvac/monitor/names.hpp"

extern "C" {
#include "catalog/namespace.h"
#include "common/string.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
}

namespace parvac::monitor
{
namespace
{

// The server's conversion between two encodings, which here raises no error.
class Conversion
{
public:
    Conversion(int source, int target)
        : source_(source), target_(target),
          function_(source == target ? InvalidOid : FindDefaultConversionProc(source, target))
    {
    }

    // Takes one valid character. Null if the target lacks it; else valid until the next call.
    const char *apply(std::span<const char> character)
    {
        output_ = {};
        const int length = static_cast<int>(character.size());
        if (source_ == target_ || !IS_HIGHBIT_SET(character[0]))
            std::ranges::copy(character, output_.begin());
        else if (!OidIsValid(function_) ||
                 pg_do_encoding_conversion_buf(
                     function_, source_, target_,
                     reinterpret_cast<unsigned char *>(const_cast<char *>(character.data())),
                     length, reinterpret_cast<unsigned char *>(output_.data()), output_.size(),
                     true) != length)
            return nullptr;
        const int converted = static_cast<int>(std::strlen(output_.data()));
        return pg_verify_mbstr(target_, output_.data(), converted, true) ? output_.data() : nullptr;
    }

private:
    int source_;
    int target_;
    Oid function_;
    // One character can become two.
    std::array<char, 2 * MAX_MULTIBYTE_CHAR_LEN * MAX_CONVERSION_GROWTH + 1> output_{};
};

// The encoding of this session's text. A SQL_ASCII database converts nothing, but refuses to send
// what is not valid for the client.
int session_encoding()
{
    const int database = GetDatabaseEncoding();
    return database != PG_SQL_ASCII ? database : pg_get_client_encoding();
}

} // namespace

const char *readable_text(const char *text, int encoding)
{
    const int here = session_encoding();
    if (pg_is_ascii(text) || here == PG_SQL_ASCII)
        return text;

    // SQL_ASCII says nothing about its bytes, so hope that they are in this session's encoding.
    const int source = encoding != PG_SQL_ASCII ? encoding : here;
    const int client = pg_get_client_encoding();
    Conversion inward(source, here);
    Conversion outward(here, client != PG_SQL_ASCII ? client : here);

    StringInfoData result;
    initStringInfo(&result);
    for (std::span rest(text, std::strlen(text)); !rest.empty();) {
        const int length =
            pg_encoding_verifymbchar(source, rest.data(), static_cast<int>(rest.size()));
        const char *local = length > 0 ? inward.apply(rest.first(length)) : nullptr;
        const bool sendable =
            local != nullptr && outward.apply({local, std::strlen(local)}) != nullptr;
        appendStringInfoString(&result, sendable ? local : "?");
        rest = rest.subspan(std::max(length, 1));
    }
    return result.data;
}

// pg_database is shared and has no encoding. Where the bytes are valid here, they are what
// pg_database.datname shows, and can be joined with it.
const char *database_name(const TableIdentity &table)
{
    const char *name = NameStr(table.database);
    const int here = session_encoding();
    const bool is_valid = pg_verify_mbstr(here, name, static_cast<int>(std::strlen(name)), true);
    return readable_text(name, is_valid ? here : table.encoding);
}

const char *relation_name(const TableIdentity &table, const NameData &name)
{
    return quote_qualified_identifier(readable_text(NameStr(table.schema), table.encoding),
                                      readable_text(NameStr(name), table.encoding));
}

const char *owner_name(const TableIdentity &table)
{
    if (NameStr(table.owner)[0] == '\0')
        return nullptr;
    return quote_qualified_identifier(readable_text(NameStr(table.owner_schema), table.encoding),
                                      readable_text(NameStr(table.owner), table.encoding));
}

} // namespace parvac::monitor
