# The longest index starts first: judged by size until it has been timed, then by its time.
# Versions: any
use strict;
use warnings;

use Test::More;

use ParvacTest qw(sql wait_until last_run start_sql finish_sql);
use VacuumControl qw(
  start_scenario_node hold_step release_step wait_until_held add_dead_rows start_order
);

my $node = start_scenario_node('index_order');

# A lower fillfactor makes a larger index.
sql( $node, <<'SQL' );
CREATE TABLE t AS SELECT generate_series(1, 10000) AS id;
CREATE INDEX medium ON t USING paced (point(id, id)) WITH (fillfactor = 40);
CREATE INDEX small ON t USING paced (point(id, id)) WITH (fillfactor = 100);
CREATE INDEX large ON t USING paced (point(id, id)) WITH (fillfactor = 10);
DELETE FROM t WHERE id % 3 = 0;
SQL

# Vacuums with two processes, and returns the two indexes that they were seen to start with.
sub first_two {
    hold_step( $node, 'bulkdelete', qw(small medium large) );
    my $vacuum = start_sql( $node, 'VACUUM (PARALLEL 1) t' );
    wait_until_held( $node, 2 );
    return (
        $vacuum,
        sql(
            $node,
            q{SELECT string_agg(indexrelid::regclass::text, ' ' ORDER BY index)}
              . q{ FROM parvac.index_progress WHERE state = 'vacuuming'}
        )
    );
}

my ( $vacuum, $started ) = first_two();
is( $started, 'large medium', 'the first vacuum starts with the two largest indexes' );

# However long the other two took, the smallest takes longer.
release_step( $node, 'bulkdelete', qw(medium large) );
wait_until( $node, <<'SQL' );
SELECT count(*) FILTER (WHERE state = 'done') = 2
   AND sum(elapsed_ms) FILTER (WHERE state = 'vacuuming') >
       100 + 2 * max(elapsed_ms) FILTER (WHERE state = 'done')
FROM parvac.index_progress
SQL
release_step( $node, 'bulkdelete', 'small' );
finish_sql($vacuum);
is( last_run( $node, 't', 'workers_launched' ), 1,   'a worker took part' );
is( start_order( $node, 't' ), 'large medium small', 'its history has the order by size' );

# The timings are kept apart from the history.
sql( $node, 'SELECT parvac.reset_history()' );
add_dead_rows( $node, 't' );
( $vacuum, $started ) = first_two();
like( $started, qr/\bsmall\b/, 'the next vacuum starts with the index that took longest' );
release_step( $node, 'bulkdelete', qw(small medium large) );
finish_sql($vacuum);
like( start_order( $node, 't' ), qr/^small /, 'its history has that index first' );

done_testing();
