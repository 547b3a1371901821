# The collector file and the queries of the docs work for a member of pg_monitor.
# Versions: any
use strict;
use warnings;

use CPAN::Meta::YAML        ();
use FindBin                 qw($RealBin);
use List::Util              qw(uniq);
use PostgreSQL::Test::Utils qw(slurp_file);
use Scalar::Util            qw(looks_like_number);
use Test::More;

use ParvacTest qw(sql wait_until create_bloated_table start_sql finish_sql);
use VacuumControl qw(
  start_scenario_node create_paced_table hold_step release_step wait_until_held hold release
);

my $docs = "$RealBin/../docs";
my $collector =
  CPAN::Meta::YAML->read_string( slurp_file("$docs/sql_exporter/parvac.collector.yml") )->[0];
my %named   = map { $_->{query_name} => $_->{query} } @{ $collector->{queries} };
my @metrics = @{ $collector->{metrics} };

# An autovacuum worker would count as a holder while it lists the tables.
my $node = start_scenario_node( 'sql_exporter', 'autovacuum = off' );
sql( $node, 'CREATE ROLE exporter IN ROLE pg_monitor' );

# The rows of a query as hashes, with NULL as the empty string.
sub rows_of {
    my ($query) = @_;
    my ( $header, @lines ) = split /\n/,
      sql( $node, "SET ROLE exporter;\n\\pset tuples_only off\n\\pset footer off\n$query" );
    my @rows;
    for my $line (@lines) {
        my %row;
        @row{ split /[|]/, $header } = split /[|]/, $line, -1;
        push @rows, \%row;
    }
    return @rows;
}

# A scrape runs each query once.
my %scraped;

# The samples that sql_exporter would make of a metric, as pairs of series and value.
sub samples_of {
    my ($metric) = @_;
    my @samples;
    my $query = $metric->{query} // $named{ $metric->{query_ref} };
    for my $row ( @{ $scraped{$query} //= [ rows_of($query) ] } ) {
        my @labels = map { length $row->{$_} ? "$_=$row->{$_}" : die "no label $_" }
          @{ $metric->{key_labels} // [] };
        push @samples, [ "$metric->{metric_name}\{@labels}", $row->{ $metric->{values}[0] } ];
    }
    return @samples;
}

my %idle = map { @{$_} } map { samples_of($_) } @metrics;
is( $idle{'parvac_running_vacuums{kind=auto}'}, 0, 'an idle server has zeros, not gaps' );
is( $idle{'parvac_failsafe_seconds{}'}, 'Infinity', 'and is far from the failsafe' );

# One vacuum with workers and one without have ended, and a third is running.
create_bloated_table( $node, 'orders' );
sql( $node,
    'VACUUM (PARALLEL 0) orders; DELETE FROM orders WHERE id % 3 = 1; VACUUM (PARALLEL 2) orders' );
my @held = create_paced_table( $node, 'running', 3 );
hold_step( $node, 'bulkdelete', @held );
my $vacuum = start_sql( $node, 'VACUUM (PARALLEL 1) running' );
wait_until_held( $node, 2 );

# A table is due, an ANALYZE crawls, a session holds an XID, and a migration waits.
create_bloated_table( $node, 'due', rows => 3000 );
sql( $node, 'ALTER TABLE due SET (autovacuum_vacuum_threshold = 0)' );
my $analysis = start_sql(
    $node,
    'SET vacuum_cost_page_hit = 10000',
    'SET vacuum_cost_limit = 1',
    'SET vacuum_cost_delay = 100',
    'ANALYZE orders'
);
wait_until( $node, 'SELECT count(*) = 1 FROM parvac.analyze_activity' );
my $holder    = hold( $node, 'SELECT pg_current_xact_id()' );
my $migration = start_sql( $node, 'CREATE INDEX ON running (id)' );
wait_until( $node, q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'relation'} );
wait_until( $node, 'SELECT count(*) = 1 FROM parvac.queue' );
my $next_xid = sql( $node, 'SELECT pg_current_xact_id()' ) + 1;

my $page = slurp_file("$docs/monitoring.md");
my %value_of;
%scraped = ();
for my $metric (@metrics) {
    my $name    = $metric->{metric_name};
    my @samples = samples_of($metric);
    subtest $name => sub {
        like(
            join( q{ }, sort keys %{$metric} ),
            qr/^help (key_labels )?metric_name query(_ref)? type values$/,
            'it has the fields that sql_exporter requires, and no other'
        );
        is( $metric->{type}, $name =~ /_total$/ ? 'counter' : 'gauge', 'its name tells its type' );
        is( scalar @{ $metric->{values} }, 1, 'it has one value, so needs no value_label' );
        ok( scalar @samples,              'it has samples' );
        ok( looks_like_number( $_->[1] ), "$_->[0] is a number" ) for @samples;
        is( scalar( uniq map { $_->[0] } @samples ), scalar @samples, 'no series comes twice' );
        like( $page, qr/`$name`/, 'the docs list it' );
    };
    $value_of{ $_->[0] } = $_->[1] for @samples;
}

my %expected = (
    'parvac_component_active{component=vacuum hook}'                  => 1,
    'parvac_vacuums_total{kind=manual}'                               => 2,
    'parvac_vacuums_total{kind=auto}'                                 => 0,
    'parvac_workers_launched_total{kind=manual}'                      => 2,
    'parvac_running_vacuums{kind=manual}'                             => 1,
    'parvac_running_workers{kind=manual}'                             => 1,
    'parvac_running_indexes{state=vacuuming}'                         => 2,
    'parvac_recent_vacuums{outcome=completed serial_reason=disabled}' => 1,
    'parvac_recent_vacuums{outcome=completed serial_reason=none}'     => 1,
    'parvac_recent_rows_removed{}'                                    => 6667,
    'parvac_running_analyses{}'                                       => 1,
    'parvac_blocked_sessions{command=vacuum}'                         => 1,
    'parvac_blocked_sessions{command=analyze}'                        => 0,
    'parvac_queue_tables{state=disabled}'                             => 1,
    'parvac_queue_tables{state=waiting}'                              => 0,
    'parvac_queue_dead_rows{state=disabled}'                          => 1000,
    'parvac_horizon_holders{kind=statement}'                          => 3,
    'parvac_horizon_xid_age{kind=statement}'                          => 2,
    'parvac_pace_boost{}'                                             => 1,
    'parvac_pace_cost_rate{limited_by=budget}'                        => 'Infinity',
    'parvac_naptime_seconds{}'                                        => 1,
    'parvac_transaction_ids_total{}'                                  => $next_xid,

    'parvac_table_rows_removed_total{datname=postgres relation=public.orders}' => 6667,
);
is_deeply( { %value_of{ keys %expected } }, \%expected, 'the values are those of this server' );

my %is_metric = map { $_->{metric_name} => 1 } @metrics;
is_deeply( [ grep { !$is_metric{$_} } $page =~ /\b(parvac_[a-z]+_\w+)/g ],
    [], 'the docs name no other metric' );

for my $file (qw(monitoring.md tuning.md)) {
    my @queries = slurp_file("$docs/$file") =~ /^ *```sql\n *(SELECT (?!parvac[.]|pg_).*?)```/gms;
    ok( scalar @queries,    "$file has queries" );
    ok( scalar rows_of($_), "$file: " . (/FROM (\S+)/)[0] . ' answers' ) for @queries;
}

release_step( $node, 'bulkdelete', @held );
release( $node, $holder );
sql( $node, 'SELECT pg_cancel_backend(pid) FROM parvac.analyze_activity' );
finish_sql($_) for $vacuum, $analysis, $migration;

done_testing();
