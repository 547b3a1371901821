# The history is bounded, survives a clean restart, and never keeps the server from starting.
# Versions: any
use strict;
use warnings;

use Carp                    qw(croak);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

use ParvacTest qw(start_node sql create_bloated_table);

my $node = start_node( 'history', 'parvac.history_size = 5', 'restart_after_crash = on' );
my $file = $node->data_dir . '/pg_stat/parvac.stat';

sub run_ids {
    my ($view) = @_;
    return sql( $node, "SELECT array_agg(DISTINCT run_id ORDER BY run_id) FROM parvac.$view" );
}

sub contents {
    return sql( $node, <<'SQL' );
SELECT * FROM parvac.history ORDER BY run_id;
SELECT * FROM parvac.index_history ORDER BY run_id, indexrelid;
SQL
}

# Starts the stopped server, and returns the warnings that it logs on the way.
sub start_with_warnings {
    my $offset = -s $node->logfile;
    $node->start;
    return slurp_file( $node->logfile, $offset ) =~ /WARNING: +(.*)/g;
}

sub restart_with_size {
    my ($size) = @_;
    $node->stop;
    $node->append_conf( 'postgresql.conf', "parvac.history_size = $size" );
    return start_with_warnings();
}

create_bloated_table( $node, 't', rows => 1000, indexes => 2 );
sql( $node, 'VACUUM t;' x 8 );
is( run_ids('history'),       '{4,5,6,7,8}', 'the newest five of eight vacuums are kept' );
is( run_ids('index_history'), '{4,5,6,7,8}', 'with their indexes' );

my $before = contents();
is_deeply( [ restart_with_size(5) ], [], 'a clean restart warns of nothing' );
is( contents(), $before, 'and keeps every column' );
sql( $node, 'VACUUM t' );
is( run_ids('history'), '{5,6,7,8,9}', 'the numbering goes on' );

is_deeply( [ restart_with_size(2) ], [], 'a smaller history warns of nothing' );
is( run_ids($_), '{8,9}', "and keeps the newest in $_" ) for qw(history index_history);

is_deeply( [ restart_with_size(4) ], [], 'a larger history warns of nothing' );
sql( $node, 'VACUUM t' );
is( run_ids('history'), '{8,9,10}', 'and fills up' );

$node->stop;
my $saved          = slurp_file($file);
my $VERSION_OFFSET = 8;

sub with_byte_flipped {
    my ($position) = @_;
    my $bytes = $saved;
    vec( $bytes, $position, 8 ) ^= 0xff;
    return $bytes;
}

my %damaged = (
    'an empty file'                => q{},
    'half a file'                  => substr( $saved, 0, length($saved) / 2 ),
    'a file without its last byte' => substr( $saved, 0, -1 ),
    'a changed byte in a record'   => with_byte_flipped( length($saved) / 2 ),
    'an unknown version'           => with_byte_flipped($VERSION_OFFSET),
    q{another program's file}      => 'not a history' x 1000,
);
for my $damage ( sort keys %damaged ) {
    open my $handle, '>:raw', $file or croak "could not open $file: $!";
    print {$handle} $damaged{$damage} or croak "could not write $file: $!";
    close $handle                     or croak "could not close $file: $!";

    my @warnings = start_with_warnings();
    subtest $damage => sub {
        is( scalar @warnings, 1, 'one warning' );
        like( $warnings[0], qr{pg_stat/parvac[.]stat}, 'which names the file' );
        is( contents(), q{}, 'nothing is loaded' );
        is( sql( $node, 'VACUUM t; SELECT count(*) FROM parvac.history' ),
            1, 'vacuums are recorded' );
    };
    $node->stop;
}
is_deeply( [ start_with_warnings() ], [], 'the warning does not come again' );

sql( $node, 'SELECT parvac.reset_history()' );
is( contents(), q{}, 'reset_history() empties both views' );
$node->restart;
is( contents(), q{}, 'for good' );

sql( $node, 'VACUUM t' );
$node->restart;
my $offset = -s $node->logfile;
kill 'KILL', sql( $node, q{SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'} );
$node->wait_for_log( qr/ready to accept connections/, $offset );
unlike( slurp_file( $node->logfile, $offset ), qr/WARNING/, 'a crash warns of nothing' );
is( contents(), q{}, 'and brings back no history from the restart before it' );

# The rows for indexes are bounded too. A vacuum shows all of its indexes or none.
create_bloated_table( $node, 'wide', rows => 3, indexes => 400 );
sql( $node, 'VACUUM (PARALLEL 0) wide;' x 4 );
is( sql( $node, <<'SQL' ), "0\n0\n400\n400", 'the oldest vacuums give up their indexes' );
SELECT count(index) FROM parvac.history LEFT JOIN parvac.index_history USING (run_id)
GROUP BY run_id ORDER BY run_id
SQL

is_deeply( [ restart_with_size(0) ], [], 'a history of zero warns of nothing' );
sql( $node, 'DELETE FROM t; VACUUM (PARALLEL 1) t; SELECT parvac.reset_history(); VACUUM t' );
is( contents(), q{}, 'and keeps nothing' );
is( sql( $node, 'SELECT sum(vacuums), sum(workers_launched) > 0 FROM parvac.totals' ),
    '2|t', 'while vacuums still run in parallel and are counted' );

done_testing();
