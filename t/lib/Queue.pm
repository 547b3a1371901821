# What the tests of the queue and the census have in common.
package Queue;

use strict;
use warnings;

use Exporter      qw(import);
use ParvacTest    qw(set_conf sql);
use Test::More    ();
use VacuumControl qw(log_since poll_is);

our @EXPORT_OK = qw(
  dead_rows_table row_is status_matches use_xids use_multixacts parvac_complaints log_is_quiet
  autovacuum_goes_on
);

# Commands that create a table with that many dead rows, and none alive.
sub dead_rows_table {
    my ( $table, $rows, $options ) = @_;
    my $with = $options ? "WITH ($options)" : q{};
    return "CREATE TABLE $table $with AS SELECT generate_series(1, $rows) id; DELETE FROM $table;";
}

# Passes once expressions over a table's row in parvac.queue are as expected; empty if it has none.
sub row_is {
    my ( $node, $table, $expressions, $expected, $label ) = @_;
    my $name = $table =~ s/'/''/gr;
    return poll_is( $node, "SELECT $expressions FROM parvac.queue WHERE relation = 'public.$name'",
        $expected, $label );
}

# Passes once the queue's row of parvac.status is active or not ('t' or 'f'), with such a detail.
sub status_matches {
    my ( $node, $active, $pattern, $label ) = @_;
    my $query = "SELECT active, CASE WHEN detail ~ '$pattern' THEN 'ok' ELSE detail END"
      . q{ FROM parvac.status WHERE component = 'queue'};
    return poll_is( $node, $query, "$active|ok", $label );
}

sub use_xids {
    my ( $node, $count ) = @_;
    return sql( $node, <<"SQL" );
SET synchronous_commit = off;
DO \$\$ BEGIN FOR i IN 1..$count LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END \$\$
SQL
}

# A stronger lock in a subtransaction makes a multixact of the two. The locks are on the one row of
# the table, by default a temporary one.
sub use_multixacts {
    my ( $node, $count, $table ) = @_;
    my $create = $table ? q{} : 'CREATE TEMP TABLE locked_row AS SELECT 1;';
    $table //= 'locked_row';
    return sql( $node, <<"SQL" );
SET synchronous_commit = off;
$create
DO \$\$ BEGIN FOR i IN 1..$count LOOP
    PERFORM FROM $table FOR KEY SHARE;
    BEGIN PERFORM FROM $table FOR UPDATE; EXCEPTION WHEN division_by_zero THEN END;
    COMMIT;
END LOOP; END \$\$
SQL
}

# The lines of a log that would make a DBA look.
sub parvac_complaints {
    my ($log) = @_;
    return [ grep { /(?:WARNING|ERROR|FATAL|PANIC): | exited\ with\ exit\ code/x } split /\n/, $log ];
}

sub log_is_quiet {
    my ( $node, $position ) = @_;
    return Test::More::is_deeply( parvac_complaints( log_since( $node, $position ) ),
        [], 'nothing is logged' );
}

# For a node whose autovacuum is off. Creates the table.
sub autovacuum_goes_on {
    my ( $node, $table ) = @_;
    sql( $node, dead_rows_table( $table, 99 ) );
    set_conf( $node, autovacuum => 'on' );
    poll_is(
        $node,
        "SELECT sum(rows_removed) FROM parvac.history WHERE relation = 'public.$table'",
        99, 'autovacuum goes on'
    );
    return set_conf( $node, autovacuum => undef );
}

1;
