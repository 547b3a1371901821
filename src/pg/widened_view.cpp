#include "parvac/pg/widened_view.hpp"

extern "C" {
#include "catalog/pg_proc.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

namespace parvac::pg
{

void require_execute_on(const char *name, FunctionCallInfo fcinfo)
{
    // Not by a qualified name, which would take USAGE on the schema: a view's reader needs none.
    const Oid schema = get_func_namespace(fcinfo->flinfo->fn_oid);
    const Oid function =
        GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(name),
                        PointerGetDatum(buildoidvector(nullptr, 0)), ObjectIdGetDatum(schema));
    if (!OidIsValid(function))
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
                errmsg("function %s() does not exist",
                       quote_qualified_identifier(get_namespace_name(schema), name)));
    if (!DatumGetBool(DirectFunctionCall2(has_function_privilege_id, ObjectIdGetDatum(function),
                                          CStringGetTextDatum("EXECUTE"))))
        aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FUNCTION, name);
}

} // namespace parvac::pg
