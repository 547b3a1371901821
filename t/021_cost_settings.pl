# Cost settings of a table, a database, a role or a session mean what they do on stock, and no
# reload overrides them.
# Versions: 15 16 18
use strict;
use warnings;

use ParvacTest    qw(sql set_conf);
use VacuumControl qw(
  start_controlled_node create_slow_table make_due hold_indexes leader_of start_held finish_held
  poll_is
);
use VacuumCost qw(rest_keeps_to);
use Test::More;

my $node = start_controlled_node(
    'settings',
    'autovacuum_max_workers = 8',
    'autovacuum_vacuum_cost_delay = 10',
    'vacuum_cost_delay = 10'
);
my ( %vacuums, %toast );

create_slow_table( $node, 'own_limit' );
for my $owner (qw(inherits own_delay no_cost)) {
    $toast{$owner} = sql( $node, <<"SQL" );
CREATE TABLE $owner (body text) WITH (autovacuum_enabled = off);
ALTER TABLE $owner ALTER body SET STORAGE external;
INSERT INTO $owner SELECT repeat('x', 5000) FROM generate_series(1, 10);
DELETE FROM $owner;
SELECT reltoastrelid::regclass FROM pg_class WHERE relname = '$owner';
SQL
}
create_slow_table( $node, $_, indexes => 1 )
  for qw(auto_database auto_role manual_file manual_database manual_role manual_session);

# A TOAST table follows its table's options only while it has none of its own.
sub start_toast {
    my ( $owner, @options ) = @_;
    my $hold = hold_indexes( $node, "$toast{$owner}_index" );
    make_due( $node, $owner, 'autovacuum_vacuum_cost_limit = 40', @options );
    $vacuums{"toast_$owner"} = {
        table => $toast{$owner},
        holds => { all => $hold },
        pid   => leader_of( $node, $toast{$owner} )
    };
    return;
}

sub start_manual {
    my ( $table, @commands ) = @_;
    $vacuums{$table} =
      start_held( $node, $table, commands => [ @commands, "VACUUM $table" ], processes => 1 );
    return;
}

sub rates_become {
    my ( $label, %expected ) = @_;
    my @names = sort keys %expected;
    my $query = join ' UNION ALL ',
      map { "SELECT '$_', round(cost_rate) FROM parvac.activity WHERE pid = $vacuums{$_}{pid}" }
      @names;
    return poll_is( $node, $query, join( "\n", map { "$_|$expected{$_}" } @names ), $label );
}

my @toast_due = map { "toast.autovacuum_$_" } 'enabled = on', 'vacuum_threshold = 0';
$vacuums{own_limit} =
  start_held( $node, 'own_limit', options => ['autovacuum_vacuum_cost_limit = 3'] );
start_toast('inherits');
start_toast( 'own_delay', @toast_due, 'toast.autovacuum_vacuum_cost_delay = 4' );
start_toast( 'no_cost', @toast_due );
start_manual('manual_file');
start_manual( 'manual_session', 'SET vacuum_cost_limit = 70' );

sql( $node, 'ALTER DATABASE postgres SET vacuum_cost_limit = 30' );
$vacuums{auto_database} = start_held( $node, 'auto_database', processes => 1 );
start_manual('manual_database');

# Autovacuum runs as the first superuser.
sql( $node, 'ALTER ROLE CURRENT_USER SET vacuum_cost_limit = 60' );
$vacuums{auto_role} = start_held( $node, 'auto_role', processes => 1 );
start_manual('manual_role');

# Three autovacuums share the account, so each has a third of the rate that it would have alone.
my %rates = (
    own_limit       => 300,
    toast_inherits  => 4000,
    toast_own_delay => 2500,
    toast_no_cost   => 333,
    auto_database   => 1000,
    auto_role       => 2000,
    manual_file     => 1000,
    manual_database => 3000,
    manual_role     => 6000,
    manual_session  => 7000,
);
rates_become( 'each vacuum has the rate of its own settings', %rates );

set_conf( $node, vacuum_cost_limit => 90 );
%rates = ( %rates, toast_own_delay => 22_500, toast_no_cost => 3000, manual_file => 9000 );
rates_become( "a new limit reaches only those that had the file's", %rates );

set_conf( $node, autovacuum_vacuum_cost_delay => 5 );
$rates{$_} *= 2 for qw(own_limit toast_inherits toast_no_cost auto_database auto_role);
rates_become( 'a new delay likewise', %rates );

set_conf( $node, autovacuum_vacuum_cost_limit => 150 );
$rates{$_} = 10_000 for qw(toast_no_cost auto_database auto_role);
rates_become( "autovacuum's own limit comes before any vacuum_cost_limit",
    %rates, toast_own_delay => 37_500 );

rest_keeps_to(
    $node, 600,
    'a table keeps to its own rate beside faster ones',
    delete $vacuums{own_limit}
);
finish_held( $node, $_ ) for values %vacuums;

done_testing();
