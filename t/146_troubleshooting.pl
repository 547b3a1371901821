# Each symptom of docs/troubleshooting.md is staged. The page's queries then print what the page
# shows, apart from numbers and times, and its remedies work. The log has the output, for the page.
# Versions: any
use strict;
use warnings;

use FindBin                 qw($RealBin);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

use ParvacFaults  qw(consume_xids);
use ParvacTest    qw(sql poll wait_until set_conf create_bloated_table start_sql finish_sql);
use Session       ();
use VacuumControl qw(start_scenario_node make_due hold release poll_is);

my $page  = slurp_file("$RealBin/../docs/troubleshooting.md");
my @steps = $page =~ /^```sql\n([^`]*)```\n(?:\n```text\n([^`]*)```)?/gm;

my $node = start_scenario_node( 'troubleshooting', 'max_prepared_transactions = 1' );
sql( $node, 'CREATE ROLE reader IN ROLE pg_read_all_stats' );

sub shape_of {
    my ($output) = @_;
    for ($output) {
        s/(?:\d+ days? )?\d+:\d\d:\d\d/TIME/g;
        s/\d[\d.]*/N/g;
        s/[-+]{2,}|(?<=\])[-+]//g;
        s/\s+/ /g;
    }
    return $output =~ s/\A | \z//gr;
}

# Passes once the page's next query prints what the page shows, and returns that output.
sub query_shows {
    my ($label) = @_;
    my ( $query, $shown ) = splice @steps, 0, 2;
    my $expanded = $shown =~ /\A-\[/ ? 'on' : 'off';
    my $output;
    poll(
        sub {
            # There is no failsafe_in unless XIDs are being used.
            consume_xids( $node, 10 );
            $output = sql( $node,
                "SET ROLE reader;\n\\pset format aligned\n\\t off\n\\x $expanded\n$query" );
            shape_of($output) eq shape_of($shown);
        }
    );
    note("BEGIN OUTPUT\n$output\nEND OUTPUT");
    is( shape_of($output), shape_of($shown), $label );
    return $output;
}

# Runs the page's next statement on a process of this server.
sub apply_to {
    my ($pid)       = @_;
    my ($statement) = splice @steps, 0, 2;
    return sql( $node, $statement =~ s/(?<=[(])\d+/$pid/r );
}

sub field {
    my ( $output, $name ) = @_;
    return ( $output =~ /^$name +[|] (.*)/m )[0];
}

my $queued = q{SELECT reason, state FROM parvac.queue WHERE relation = 'public.orders'};

create_bloated_table( $node, 'orders', rows => 150_000, indexes => 2 );
sql( $node, 'VACUUM orders; SELECT parvac.reset_history()' );
my $report = Session->new($node);
$report->run(
    'SET application_name = monthly_report',
    'BEGIN ISOLATION LEVEL REPEATABLE READ',
    'SELECT count(*) FROM orders'
);
sql( $node, 'DELETE FROM orders WHERE id % 5 = 0' );
make_due( $node, 'orders' );

query_shows('a bloating table is held back');
query_shows('its vacuums remove nothing');
sql( $node, field( query_shows('the holder is named'), 'remedy' ) );
poll_is( $node, $queued, q{}, 'after the remedy, the dead rows go' );

sql( $node, <<'SQL' );
ALTER TABLE orders SET (autovacuum_freeze_max_age = 100000, autovacuum_freeze_min_age = 0,
                        autovacuum_freeze_table_age = 0);
BEGIN; SELECT pg_current_xact_id(); PREPARE TRANSACTION 'payment-4711';
DELETE FROM orders WHERE id % 7 = 0;
SQL
consume_xids( $node, 101_000 );
query_shows('an old table is held back');

# The lock keeps autovacuum away until its next vacuum is both useful and slow.
my $lock = hold( $node, 'LOCK orders IN SHARE UPDATE EXCLUSIVE MODE' );
sql( $node, sql( $node, q{SELECT remedy FROM parvac.horizon WHERE name = 'payment-4711'} ) );
set_conf( $node, autovacuum_vacuum_cost_delay => 20, autovacuum_vacuum_cost_limit => 10 );
sql( $node, 'CHECKPOINT' );
release( $node, $lock );
wait_until( $node, q{SELECT count(*) = 1 FROM parvac.activity WHERE relation = 'public.orders'} );

my $migration = start_sql( $node, 'ALTER TABLE orders ADD COLUMN note text' );
my $blocked   = query_shows('a migration waits for a vacuum against wraparound');
apply_to( field( $blocked, 'waiter' ) );
like( ( finish_sql($migration) )[1], qr/canceling statement/, 'it can be canceled' );

apply_to( field( query_shows('the vacuum has an expected end'), 'pid' ) );
poll_is( $node, $queued, q{}, 'and comes to it at a higher rate' );

is( scalar @steps, 0, 'every statement of the page has run' );

done_testing();
