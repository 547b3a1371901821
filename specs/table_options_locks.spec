# Setting a table option blocks no reads or writes, and two changes at once lose neither.

setup
{
    CREATE TABLE t (id int);
    INSERT INTO t VALUES (1);
    CREATE VIEW table_locks AS
        SELECT mode FROM pg_locks WHERE relation = 't'::regclass AND pid = pg_backend_pid();
}

teardown
{
    DROP VIEW IF EXISTS table_locks;
    DROP TABLE IF EXISTS t;
}

session first
setup               { BEGIN; }
step set_weight     { ALTER TABLE t SET (parvac.cost_weight = 2); }
step reset_weight   { ALTER TABLE t RESET (parvac.cost_weight); }
step set_mixed      { ALTER TABLE t SET (parvac.cost_weight = 2, fillfactor = 50); }
step set_other      { ALTER TABLE t SET (autovacuum_parallel_workers = 0); }
step reset_all      { SELECT * FROM parvac.reset_table_options(); }
step drop           { DROP TABLE t CASCADE; }
step locks          { TABLE table_locks; }
step commit         { COMMIT; }

session second
setup               { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM pg_class LIMIT 0; }
step read           { TABLE t; }
step write          { UPDATE t SET id = id + 1; }
step set_workers    { ALTER TABLE t SET (autovacuum_parallel_workers = 1); }
step reset_too      { SELECT * FROM parvac.reset_table_options(); }
step end            { COMMIT; }
step options        { TABLE parvac.table_options; }

permutation set_weight reset_weight set_mixed locks read write end commit options
permutation read write set_weight reset_all locks commit end options
permutation set_weight set_workers commit end options
permutation set_workers end set_weight reset_too commit options
permutation set_workers end drop reset_too commit
# A change waits for a reset, and does not bring back what that removed.
permutation set_weight commit reset_too set_other end options
# A reset that waits does not stand in the way of the transaction that it waits for.
permutation set_weight reset_too set_mixed commit end options
