# The three warnings. Each names what a DBA needs, and comes once while its cause lasts.
# Versions: 15 18
use strict;
use warnings;

use ParvacTest    qw(finish_sql set_conf sql start_node start_sql);
use Queue         qw(row_is use_xids);
use VacuumControl qw(create_wide_table hold load_function log_since release wait_for);
use Test::More;

my $node = start_node(
    'warnings',
    'autovacuum = on',
    'autovacuum_vacuum_cost_delay = 0',
    'log_autovacuum_min_duration = -1',
    q{log_line_prefix = ''}
);

sub warnings_like {
    my ($pattern) = @_;
    return grep { /$pattern/ } log_since( $node, 0 ) =~ /^(WARNING: .*\nDETAIL: .*\nHINT: .*)/mg;
}

sub await_warning {
    my ($pattern) = @_;
    return wait_for( "a warning like $pattern", sub { ( warnings_like($pattern) )[0] } );
}

my $freeze_age = 'autovacuum_freeze_max_age = 100000, autovacuum_freeze_min_age = 0';
create_wide_table( $node, 'crawling', 3000 );
sql( $node, <<"SQL" );
ALTER TABLE crawling SET ($freeze_age, autovacuum_vacuum_cost_limit = 1, autovacuum_vacuum_cost_delay = 100);
CREATE TABLE held WITH ($freeze_age) AS SELECT 1
SQL
my $holder = hold( $node, 'SELECT pg_current_xact_id()' );
my $pid    = sql( $node, "SELECT pid $holder->{session}" );
use_xids( $node, 100_001 );
row_is( $node, 'crawling', 'reason, state', 'wraparound|running', 'a vacuum prevents wraparound' );
my $migration = start_sql( $node, 'ALTER TABLE crawling ADD c int' );
my $waiting   = q{FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query ~ '^ALTER'};
my $waiter    = wait_for( 'the migration', sub { sql( $node, "SELECT pid $waiting" ) } );

row_is( $node, 'held', "reason, state, detail ~ '\\m$pid\\M'",
    'wraparound|held back|t', 'another table is held back' );
my $table = qr/table public[.](?:held|crawling) of database "postgres"/;
like(
    await_warning(qr/past its freeze age/),
    qr/$table .*\nDETAIL: .*\b$pid\b.*\nHINT: .*pg_(?:terminate|cancel)_backend\($pid\)/,
    'a warning names the table, the holder and the remedy'
);

# The failsafe is never below 105% of autovacuum_freeze_max_age: here, 210 million XIDs away.
set_conf( $node, vacuum_failsafe_age => 0 );
wait_for( 'a warning', sub { use_xids( $node, 10_000 ); warnings_like(qr/failsafe/) } );
like(
    await_warning(qr/failsafe/),
    qr/$table will reach the wraparound failsafe in about \d+ min\nDETAIL: .*\b$pid\b.*\nHINT: .*\($pid\)/,
    'so does the warning of the failsafe'
);

is( scalar warnings_like(qr/has waited/), 0, 'a short wait is no cause for a warning' );
load_function( $node, 'backdate_wait', 'backdate_wait(pid int, seconds int) RETURNS void' );
sql( $node, "SELECT backdate_wait($waiter, 60)" );
my $warning = await_warning(qr/has waited/);
like(
    $warning,
    qr/process $waiter has waited \d+ s for a vacuum of table public[.]crawling .*\n.*\nHINT: .*pg_cancel_backend\($waiter\)/,
    'a third names the session that the vacuum keeps waiting'
);
cmp_ok( ( $warning =~ /waited (\d+) s/ )[0], '>=', 60, 'after a minute' );

# The supervisor looks every 10 s, and gives no sign of it.
sleep 11;
is( scalar warnings_like($_), 1, "one warning: $_" ) for 'past its freeze age', 'failsafe', 'has waited';

sql( $node, $warning =~ /run: (.*)/ );
like( ( finish_sql($migration) )[1], qr/canceling statement/, 'its remedy works' );
release( $node, $holder );
row_is( $node, 'held', 'state', q{}, 'without the holder, the table is frozen' );

done_testing();
