# On seeded random tables, the queue lists what stock autovacuum then takes, for the same reason.
use strict;
use warnings;

use List::Util    qw(uniq);
use ParvacTest    qw(major_version set_conf sql start_node);
use Queue         qw(row_is use_xids);
use VacuumControl qw(log_position log_since wait_for);
use Test::More;

my $seed = $ENV{PARVAC_SEED} // 1;
srand $seed;
note "PARVAC_SEED=$seed";

my $node = start_node(
    'stock_queue',
    'autovacuum_max_workers = 1',
    'autovacuum_vacuum_cost_delay = 0',
    'autovacuum_vacuum_threshold = 20',
    'autovacuum_vacuum_insert_threshold = 60',
    'autovacuum_analyze_threshold = 30',
    q{log_line_prefix = '%p '}
);
my $has_max_threshold = major_version($node) >= 18;
sql( $node, 'ALTER SYSTEM SET autovacuum_vacuum_max_threshold = 45' ) if $has_max_threshold;
$node->reload;

sub one_of {
    my @choices = @_;
    return $choices[ rand @choices ];
}

sub random_options {
    my %choices = (
        enabled                    => [qw(on off)],
        vacuum_threshold           => [ 0,  10, 100 ],
        vacuum_scale_factor        => [ 0,  0.05, 0.6 ],
        vacuum_insert_threshold    => [ -1, 0, 25, 200 ],
        vacuum_insert_scale_factor => [ 0,  0.1, 1 ],
        analyze_threshold          => [ 0,  10, 300 ],
        analyze_scale_factor       => [ 0,  0.02, 0.7 ],
        freeze_max_age             => [ 100_000, 150_000 ],
        $has_max_threshold ? ( vacuum_max_threshold => [ -1, 5, 1000 ] ) : (),
    );
    my @options;
    for my $prefix ( grep { rand() < 0.6 } q{}, 'toast.' ) {
        push @options, map { "${prefix}autovacuum_$_ = " . one_of( @{ $choices{$_} } ) }
          grep { rand() < 0.25 && !( $prefix && /analyze/ ) } sort keys %choices;
    }
    return @options;
}

# Each step's counts reach the statistics before the next begins.
my ( @create, @maintain, @change );
for my $table ( map { "t$_" } 1 .. 220 ) {
    my @options = ( random_options(), rand() < 0.1 ? 'fillfactor = 50' : () );
    my $rows    = int rand 300;
    my $toasted = rand() < 0.3;
    my $insert  = sub {
        my $value = $toasted ? q{repeat('x', 2100 * (id % 3 = 0)::int)} : 'NULL';
        return "INSERT INTO $table SELECT id, $value FROM generate_series(1, $_[0]) id;";
    };
    my $type = $toasted ? 'text' : 'int';
    push @create, "CREATE TABLE $table (id int, v $type)"
      . ( @options ? ' WITH (' . join( ', ', @options ) . ');' : q{;} );
    push @create, "ALTER TABLE $table ALTER v SET STORAGE EXTERNAL;" if $toasted;
    push @create, $insert->($rows);
    push @maintain, one_of( 'VACUUM', 'ANALYZE', 'VACUUM ANALYZE', 'VACUUM (FREEZE, ANALYZE)' )
      . " $table;"
      if rand() < 0.85;
    push @change, $insert->( int rand 150 )                             if rand() < 0.5;
    push @change, "DELETE FROM $table WHERE id <= " . int( rand 90 ) . q{;} if rand() < 0.5;
}
my $flush = 'SELECT pg_stat_force_next_flush();';
sql( $node, <<"SQL" );
BEGIN; @create CREATE TABLE last (id int); COMMIT;
CREATE MATERIALIZED VIEW summary AS SELECT generate_series(1, 500);
CREATE TABLE whole (id int) PARTITION BY RANGE (id);
CREATE TABLE part PARTITION OF whole DEFAULT;
INSERT INTO whole SELECT generate_series(1, 500);
DO \$\$ BEGIN FOR i IN 1..40 LOOP CREATE ROLE passing; DROP ROLE passing; END LOOP; END \$\$;
$flush @maintain BEGIN; @change COMMIT; $flush
SQL
use_xids( $node, 101_000 );

# A census that knows the new name, and a count that knows the rows, have seen all of the above.
sql( $node, "ALTER TABLE last RENAME TO marker; $flush INSERT INTO marker SELECT generate_series(1, 99)" );
row_is( $node, 'marker', 'reason', 'inserts', 'the queue has caught up' );

my %is_shared = map { $_ => 1 } split /\n/,
  sql( $node, 'SELECT relname FROM pg_class WHERE relisshared' );

sub key_of {
    my ( $database, $table ) = @_;
    return $is_shared{$table} ? $table : "$database.$table";
}

my @rows = map { [ split /[|]/ ] } split /\n/, sql( $node, <<'SQL' );
SELECT datname, split_part(relation, '.', 2), reason FROM parvac.queue
WHERE detail !~ 'autovacuum_enabled'
SQL
my %queued = map { key_of( @{$_}[ 0, 1 ] ) => $_->[2] } @rows;
is( scalar keys %queued, scalar @rows, 'no table is listed twice' );

# At this level a worker logs each table's counts and thresholds.
my $position = log_position($node);
set_conf( $node, autovacuum => 'on', log_min_messages => 'debug3' );
my $visit = qr/^(\d+) DEBUG:  autovacuum: processing database "postgres"/m;
wait_for( 'the second visit', sub { ( () = log_since( $node, $position ) =~ /$visit/g ) >= 2 } );
$node->stop;

# The logged threshold is rounded, so a tie with the dead rows could be either reason.
sub reason_for {
    my ( $work, $dead_rows_against_threshold, $expected ) = @_;
    return 'wraparound' if $work =~ /wraparound/;
    return 'analyze'    if $work eq 'analyze';
    my $tie = ( $expected // q{} ) eq 'inserts' ? 'inserts' : 'dead rows';
    return ( 'inserts', $tie, 'dead rows' )[ $dead_rows_against_threshold + 1 ];
}

# What the first worker in each database did. Later ones see the first's effects.
my ( %first_worker, %counts, %taken );
for ( split /\n/, log_since( $node, $position ) ) {
    if (/^(\d+) DEBUG:  autovacuum: processing database "(\w+)"/) {
        $first_worker{$2} //= $1;
    }
    elsif (/^(\d+) DEBUG:  (\w+): vac: (\d+) \(threshold (\d+)\)/) {
        $counts{"$1 $2"} //= $3 <=> $4;
    }
    elsif (/^(\d+) LOG:  automatic (.*) of table "(\w+)[.]\w+[.](\w+)"/) {
        my ( $pid, $work, $database, $table ) = ( $1, $2, $3, $4 );
        next if $pid != $first_worker{$database};
        my $key = key_of( $database, $table );

        $taken{$key} //= reason_for( $work, $counts{"$pid $table"}, $queued{$key} );
    }
}
is_deeply( \%queued, \%taken, 'autovacuum takes the tables in the queue, for the same reasons' );

my @keys = keys %taken;
is_deeply(
    [ sort( uniq( values %taken ) ) ],
    [ 'analyze', 'dead rows', 'inserts', 'wraparound' ],
    'all of these reasons occur'
);
my $tables = grep { /[.]t\d+$/ } @keys;
ok( $tables > 50 && $tables < 190, "some tables are due, and some not: $tables" );
cmp_ok( scalar( grep { /pg_toast_\d{5}/ } @keys ), '>', 5, 'TOAST tables are among them' );
ok( $taken{$_}, "and $_" ) for qw(postgres.pg_class pg_authid postgres.summary postgres.part);

done_testing();
