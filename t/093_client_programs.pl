# Vacuums that client programs run, and vacuums of tables that came through pg_dump, pg_restore or
# pg_upgrade, keep the rows and leave sound indexes.
# Versions: any
use strict;
use warnings;

use ParvacTest              qw(new_node start_node sql);
use PostgreSQL::Test::Utils qw(append_to_file command_ok);
use Shapes                  qw(load_shapes kinds each_method under_each_profile vacuum_is_sound);
use Test::More;

my $old = start_node('old');
load_shapes($old);
my $methods = kinds( each_method() );
sql( $old, <<"SQL" ) for qw(upgraded restored replayed busy);
CALL create_shape('$_', $methods, 500);
ALTER TABLE $_ SET (autovacuum_parallel_workers = 2);
SQL
sql( $old, <<"SQL" );
CALL create_table('parted', $methods, clauses => 'PARTITION BY HASH (id)');
SELECT format('CREATE TABLE parted_%s PARTITION OF parted
               FOR VALUES WITH (MODULUS 3, REMAINDER %1\$s)', i)
FROM generate_series(0, 2) i \\gexec
CALL add_rows('parted', 600);
CALL create_indexes('parted');
CALL churn('upgraded');
SQL

my $files = PostgreSQL::Test::Utils::tempdir();
$old->command_ok( [ qw(pg_dump -Fc -t restored -f), "$files/restored.dump" ],
    'pg_dump for pg_restore' );
$old->command_ok( [ qw(pg_dump -t replayed -f), "$files/replayed.sql" ], 'pg_dump for psql' );
sql( $old, 'DROP TABLE restored, replayed' );
$old->stop;

my $node   = new_node('new');
my $bindir = $node->config_data('--bindir');
chdir $files or die "could not enter $files: $!";
command_ok(
    [
        qw(pg_upgrade --no-sync -b),
        $bindir, '-B',        $bindir, '-d',       $old->data_dir, '-D', $node->data_dir,
        '-s',    $node->host, '-p',    $old->port, '-P',           $node->port
    ],
    'pg_upgrade'
);
$node->start;
$node->command_ok( [ qw(pg_restore --exit-on-error -d postgres), "$files/restored.dump" ],
    'pg_restore' );
$node->command_ok( [ qw(psql -X -v ON_ERROR_STOP=1 -f), "$files/replayed.sql" ], 'psql' );
vacuum_is_sound(
    $node, 'dead rows from before the upgrade',
    table   => 'upgraded',
    before  => q{},
    workers => 1
);

# Each client writes rows of its own, so none waits for another.
my %scripts = (
    update =>
'UPDATE busy SET n = scatter(id, :salt) WHERE id % 8 = :client_id AND scatter(id, -:salt) < 20',
    replace =>
      'WITH gone AS (DELETE FROM busy WHERE id % 8 = :client_id AND scatter(id, :salt) < 20'
      . ' RETURNING id) INSERT INTO busy (id, n) SELECT id, scatter(id, -:salt) FROM gone',
    vacuum => 'VACUUM (PARALLEL 2) busy',
);
append_to_file( "$files/$_", "\\set salt random(1, 1000000)\n$scripts{$_};\n" ) for keys %scripts;
my @pgbench = (
    qw(pgbench -n -c 8 -t 20 --random-seed 1),
    map { ( '-f', "$files/$_" ) } 'update@4',
    'replace@4', 'vacuum@1'
);

sub program {
    my (@command) = @_;
    return ( vacuum => sub { $node->command_ok( \@command, "$command[0] succeeds" ) } );
}

under_each_profile(
    $node,
    sub {
        my ($profile) = @_;
        my @workers = ( workers => $profile->{workers} );
        vacuum_is_sound( $node, $_, table => $_, @workers ) for qw(upgraded restored replayed);
        vacuum_is_sound(
            $node, 'vacuumdb -P',
            table => 'parted',
            @workers, program(qw(vacuumdb -P 2 -t parted))
        );
        vacuum_is_sound(
            $node, 'vacuumdb -j',
            table     => 'parted',
            contended => 1,
            @workers, program( qw(vacuumdb -j 3 -P 2), map { "--table=parted_$_" } 0 .. 2 )
        );
        vacuum_is_sound(
            $node, 'pgbench mixing writes and vacuums',
            table     => 'busy',
            unchanged => 'id',
            contended => 1,
            @workers, program(@pgbench)
        );
    }
);

done_testing();
