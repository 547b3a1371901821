# fraction_done and expected_end, through every phase of a table's first vacuum.
# Versions: 15 17 18
use strict;
use warnings;

use List::Util    qw(uniq);
use ParvacTest    qw(create_bloated_table finish_sql sql start_node start_sql);
use VacuumControl qw(leader_of wait_for);
use Test::More;

my $node = start_node( 'forecast', 'vacuum_cost_page_miss = 1', 'vacuum_cost_page_dirty = 0' );
create_bloated_table( $node, 'first', rows => 100_000, indexes => 2 );
my $vacuum = start_sql( $node, 'SET vacuum_cost_delay = 100', 'SET vacuum_cost_limit = 1', 'VACUUM (PARALLEL 0) first' );
my $pid = leader_of( $node, 'first' );

sub seconds_left_at {
    my ($rate) = @_;
    sql( $node, "SELECT parvac.set_cost_rate($pid, $rate)" );
    return wait_for( 'a forecast', sub { sql( $node, 'SELECT extract(epoch FROM expected_end - clock_timestamp()) FROM parvac.activity' ) } );
}

# The forecast also goes by the measured speed, which a stall at the start would make very low.
wait_for( 'some progress', sub { sql( $node, 'SELECT 1 FROM parvac.activity WHERE fraction_done > 0' ) } );
my $slow  = seconds_left_at(1);
my $ratio = seconds_left_at(0.1) / $slow;
ok( $ratio > 9 && $ratio < 11, "ten times the rate leaves a tenth of the time: $ratio" );

sql( $node, "SELECT parvac.set_cost_rate($pid, 300)" );
my ( @phases, @fractions );
wait_for(
    'the end',
    sub {
        my ( $phase, $fraction ) = split /[|]/, sql( $node, 'SELECT phase, fraction_done FROM parvac.activity' ) or return 1;
        push @phases,    $phase;
        push @fractions, $fraction;
        return 0;
    }
);
finish_sql($vacuum);

is_deeply( [ grep { /scanning|vacuuming/ } uniq @phases ], [ 'scanning heap', 'vacuuming indexes', 'vacuuming heap' ], 'every phase was seen' );
is_deeply( \@fractions, [ sort { $a <=> $b } @fractions ], 'the fraction never goes back' );
ok( $fractions[0] < 0.2 && $fractions[-1] > 0.8 && $fractions[-1] <= 1, "from $fractions[0] to $fractions[-1]" );
my $cost = sql( $node, 'SELECT cost_spent FROM parvac.history' );
ok( abs( $slow / $cost - 1 ) < 0.25, "at the start it expected $slow units, and spent $cost" );

# One page in five has dead rows, and there are more of those rows than pages.
sql( $node, <<'SQL' );
CREATE TABLE lumpy AS SELECT generate_series(1, 226 * 1000) id;
CREATE INDEX ON lumpy (id) WHERE id = 1;
DELETE FROM lumpy WHERE (id - 1) / 226 % 5 = 0;
SQL
$vacuum = start_sql( $node, 'SET vacuum_cost_delay = 10', 'SET vacuum_cost_limit = 3', 'VACUUM lumpy' );
$pid    = leader_of( $node, 'lumpy' );
wait_for( 'a third of the scan',
    sub { sql( $node, 'SELECT cost_spent FROM parvac.activity WHERE cost_spent > 400' ) } );
my $whole = seconds_left_at(1) + sql( $node, 'SELECT cost_spent FROM parvac.activity' );
sql( $node, "SELECT parvac.set_cost_rate($pid, 'Infinity')" );
finish_sql($vacuum);
$cost = sql( $node, q{SELECT cost_spent FROM parvac.history WHERE relation = 'public.lumpy'} );
ok( abs( $whole / $cost - 1 ) < 0.25, "with dead rows close together it expected $whole, and spent $cost" );

done_testing();
