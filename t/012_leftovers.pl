# However a vacuum ends, it leaves no slot, share, debt or changed setting behind.
# Versions: 15 18
use strict;
use warnings;

use ParvacTest    qw(sql last_run);
use VacuumControl qw(
  start_controlled_node create_slow_table start_held finish_held activity set_rate start_asleep
  poll_is
);
use Test::More;

my $node =
  start_controlled_node( 'leftovers', 'autovacuum = off', 'parvac.max_cost_rate = 100000' );
my $settings = <<'SQL';
SELECT string_agg(setting || ' ' || source, ', ' ORDER BY name) FROM pg_settings
WHERE name ~ '^vacuum_cost' OR name = 'maintenance_work_mem'
SQL

my %endings = (
    completed => sub { set_rate( $node, $_[0], 'NULL' ) },
    canceled  => sub { sql( $node, "SELECT pg_cancel_backend($_[0]{pid})" ) },
    failed    => sub {
        sql( $node,
"SELECT pg_terminate_backend(min(pid)) FROM pg_stat_activity WHERE leader_pid = $_[0]{pid}"
        );
    },
    terminated => sub { sql( $node, "SELECT pg_terminate_backend($_[0]{pid})" ) },
);
create_slow_table( $node, $_ ) for 'witness', keys %endings;
sql( $node, 'CREATE TABLE nothing (); INSERT INTO nothing DEFAULT VALUES' );

# Its share of the ceiling tells how many others have one.
my $witness =
  start_held( $node, 'witness', commands => ['VACUUM (PARALLEL 0) witness'], processes => 1 );

for my $ending ( sort keys %endings ) {
    subtest $ending => sub {
        my $vacuum = start_asleep(
            $node, $ending,
            commands => [
                'SET vacuum_cost_limit = 7; SET vacuum_cost_page_hit = 100',
                $settings, "VACUUM (PARALLEL 2) $ending",
                $settings,
                'RESET vacuum_cost_page_hit',
                'VACUUM nothing'
            ]
        );
        cmp_ok( activity( $node, $witness, 'cost_rate' ), '<', 100_000, 'it has a share' );
        $endings{$ending}->($vacuum);
        my ( $before, $after ) = split /\n/, ( finish_held( $node, $vacuum ) )[0];

        if ( $ending eq 'terminated' ) {
            sql( $node, 'VACUUM nothing' );
        }
        else {
            is( last_run( $node, $ending, 'outcome' ), $ending, "it is $ending" );
            like( $before, qr/\b7 session\b/, 'it had a limit of its own' );
            is( $after, $before, "the session's settings are as they were" );
        }
        is( last_run( $node, 'nothing', 'outcome, cost_spent < 100' ),
            'completed|t', 'the next vacuum inherits neither its debt nor its rate' );
        is( sql( $node, 'SELECT pid, cost_rate FROM parvac.activity' ),
            "$witness->{pid}|100000", 'its slot and its share are free' );
        is( sql( $node, 'SELECT DISTINCT pid FROM parvac.index_progress' ),
            $witness->{pid}, 'its indexes are no longer listed' );
        poll_is( $node,
            q{SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'parallel worker'},
            0, 'its workers are gone' );
    };
}
finish_held( $node, $witness );

done_testing();
