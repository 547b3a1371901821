# Who may see and change what, and whose privileges a vacuum uses.
# Versions: 16 18
use strict;
use warnings;

use ParvacFaults qw(
  arm create_puppet_table disarm run_vacuum stall_in_pass start_puppet_node wait_until_stalled
);
use ParvacTest qw(create_bloated_table finish_sql last_run set_conf sql start_sql wait_until);
use Test::More;

my $node = start_puppet_node( 'privileges', 'vacuum_cost_delay = 2ms' );
sql( $node, <<'SQL' );
CREATE ROLE stranger;
CREATE ROLE owner;
CREATE ROLE monitor IN ROLE pg_read_all_stats;
CREATE ROLE operator;
GRANT EXECUTE ON FUNCTION parvac.set_cost_rate TO operator;
SQL

# A vacuum that has ended, one that runs, a due table and an ANALYZE that holds the horizon, so that
# every view has rows to give away.
create_puppet_table( $node, 'secret' );
sql( $node, <<'SQL' );
ALTER TABLE secret OWNER TO owner, SET (parvac.cost_weight = 2);
VACUUM secret;
DELETE FROM secret WHERE id % 7 = 0;
SQL
stall_in_pass( $node, 'secret', 'sleeps' );
my $vacuum = start_sql( $node, 'VACUUM (PARALLEL 2) secret' );
my $pid    = wait_until_stalled( $node, 'secret' );
create_bloated_table( $node, 'sampled', rows => 3000 );
sql( $node, 'ALTER TABLE sampled SET (autovacuum_vacuum_threshold = 0)' );
my $analysis = start_sql(
    $node,
    'SET vacuum_cost_page_hit = 10000',
    'SET vacuum_cost_limit = 1',
    'SET vacuum_cost_delay = 100',
    'ANALYZE sampled'
);
wait_until( $node, 'SELECT count(*) = 1 FROM parvac.analyze_activity' );
wait_until( $node, 'SELECT count(*) > 0 FROM parvac.queue' );

# For each of these roles: 'rows', 'none' or 'denied'.
my @roles    = qw(stranger owner monitor);
my %expected = (
    ( map { $_ => 'rows rows rows' } qw(status read_status) ),
    ( map { $_ => 'none rows rows' } qw(table_options read_table_options read_table_options_1_1) ),
    explain => 'denied rows rows',
    (
        map { ( $_ => 'denied denied rows', "read_$_" => 'denied denied rows' ) }
          qw(activity index_progress history index_history totals),
          qw(queue horizon tables analyze_activity pace)
    ),
    ( map { $_ => 'denied denied rows' } qw(read_activity_1_1 read_history_1_1 read_totals_1_1) ),
    ( map { $_ => 'denied denied denied' } qw(set_cost_rate reset_history reset_table_options) ),
);
my %arguments = ( explain => q{'secret'}, set_cost_rate => "$pid, 5" );

# From the catalog, so that a new object fails this test until it has a line above.
my %kind_of = split /[|\n]/x, sql( $node, <<'SQL' );
SELECT relname, 'view' FROM pg_class WHERE relnamespace = 'parvac'::regnamespace
UNION ALL SELECT proname, 'function' FROM pg_proc WHERE pronamespace = 'parvac'::regnamespace
SQL
is_deeply( [ sort keys %kind_of ], [ sort keys %expected ], 'every view and function is covered' );

# What a command gives each of some roles.
sub answers {
    my ( $command, @users ) = @_;
    my ($stdout) = finish_sql(
        start_sql(
            $node, map { ( "SET ROLE $_", $command, '\echo => :SQLSTATE :ROW_COUNT' ) } @users
        )
    );
    return join q{ },
      map { s/\A42501.*/denied/rx =~ s/\A00000\ 0\z/none/rx =~ s/\A00000.*/rows/rx }
      $stdout =~ /^=>\ (.*)/gmx;
}

for my $object ( sort keys %kind_of ) {
    my $call = $kind_of{$object} eq 'view' ? q{} : '(' . ( $arguments{$object} // q{} ) . ')';
    is( answers( "SELECT * FROM parvac.$object$call", @roles ),
        $expected{$object}, "$object, for @roles" );
}

sql( $node, 'SELECT pg_cancel_backend(pid) FROM parvac.analyze_activity' );
finish_sql($analysis);

is( sql( $node, 'SELECT round(cost_rate) FROM parvac.activity' ), 100_000,
    'the rate is as it was' );
is( answers( "SELECT parvac.set_cost_rate($pid, 'Infinity')", 'operator' ),
    'rows', 'a role that was granted set_cost_rate may call it' );
is( ( finish_sql($vacuum) )[1], q{}, 'and so lets the vacuum end' );

for my $command (
    'SET parvac.enabled = off',
    'ALTER SYSTEM SET parvac.max_cost_rate = 1',
    'ALTER TABLE secret SET (parvac.cost_weight = 100)',
    'ALTER TABLE secret RESET (parvac.cost_weight)',
    'SECURITY LABEL FOR parvac ON TABLE secret IS NULL'
  )
{
    is( answers( $command, qw(stranger monitor) ), 'denied denied', "denied: $command" );
}

# The server's own parallel vacuum is the reference for what a process may do.
sub identities {
    my ( $kind, $table ) = @_;
    create_puppet_table( $node, $table );
    sql( $node, "ALTER TABLE $table OWNER TO owner" );
    my @holds = map { "$table.bulkdelete.$_.hold" } qw(leader worker);
    arm( $node, @holds, map { "$table.bulkdelete.$_.report" } qw(leader worker) );
    my $log = run_vacuum(
        $node, $kind, $table,
        sub {
            $node->wait_for_log(qr/(?:of $table runs as .*){3}/s);
            disarm( $node, @holds );
        }
    );
    return [ sort map { s/ of $table//r } $log =~ /LOG: +(\w+ of $table runs as .*)/g ];
}

set_conf( $node, 'parvac.enabled' => 'off' );
my $stock = identities( 'manual', 'stock' );
set_conf( $node, 'parvac.enabled' => undef );
is_deeply( identities( 'manual', 'manual' ),
    $stock, "a VACUUM's processes have the user, restrictions and search_path that stock's have" );
my $automatic = identities( 'automatic', 'automatic' );
is_deeply(
    [ map { s/,\ with\ search_path.*//rx } @{$automatic} ],
    [ map { "$_ runs as owner, restricted" } qw(leader worker worker) ],
    "an autovacuum's run as the owner, restricted"
);
is( $automatic->[-1], $automatic->[0] =~ s/leader/worker/rx, "with autovacuum's search_path" );

sql( $node, <<'SQL' );
CREATE FUNCTION nosy(value int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
    IF value = 0 THEN
        PERFORM set_config('role', session_user, true);
    END IF;
    RETURN value;
EXCEPTION WHEN insufficient_privilege THEN
    RAISE LOG 'expression runs as %: %', current_user, SQLERRM;
    RETURN value;
END $$
SQL
for my $kind (qw(manual automatic)) {
    my $table = "${kind}_expression";
    create_bloated_table( $node, $table, rows => 3000 );
    sql( $node, <<"SQL" );
ALTER TABLE $table OWNER TO owner;
CREATE INDEX ON $table USING brin (nosy(id)) WITH (pages_per_range = 1);
INSERT INTO $table (id) SELECT generate_series(-1000, 1000);
SQL
    like(
        run_vacuum( $node, $kind, $table ),
        qr/expression\ runs\ as\ owner: .* within\ security-restricted\ operation/x,
        "$table: runs as the owner, and cannot become the superuser"
    );
    is( last_run( $node, $table, 'workers_launched > 0' ), 't', "$table: beside workers" );
}

done_testing();
