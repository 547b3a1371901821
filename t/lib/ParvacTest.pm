# What the TAP tests have in common. Uses only calls that the modules of 15 to 18 share.
package ParvacTest;

use strict;
use warnings;

use Carp     qw(croak);
use Exporter qw(import);
use Fcntl    qw(LOCK_EX);
use IPC::Run ();
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils ();
use Session                 ();
use Test::More;
use Time::HiRes qw(sleep time);

our @EXPORT_OK = qw(
  new_node start_node sql poll wait_until set_conf major_version test_module escaped_module
  create_bloated_table last_run start_sql finish_sql start_pgbench indexes_are_sound
);

# Perl takes a missing number for 0, with only a warning, and a comparison might then pass.
$SIG{__WARN__} = sub {    ## no critic (LocalizedPunctuationVars)
    my ($warning) = @_;
    print {*STDERR} $warning;
    fail($warning) if $warning =~ m{(?:uninitialized|isn't numeric).* at .*\bt/(?:lib/)?\w+[.]p[lm]};
};

# The data directory that every test of this run copies. The first to need it makes it.
sub template {
    my $template = "$PostgreSQL::Test::Utils::tmp_check/template";    ## no critic (PackageVars)
    open my $lock, '>', "$template.lock" or croak "could not open $template.lock: $!";
    flock $lock, LOCK_EX or croak "could not lock $template.lock: $!";
    if ( !-d $template ) {
        PostgreSQL::Test::Utils::system_or_bail(
            qw(initdb --no-sync --auth=trust --encoding=UTF8 --no-locale), "$template.$$" );
        rename "$template.$$", $template or croak "could not create $template: $!";
    }
    close $lock or croak "could not close $template.lock: $!";
    return $template;
}

# The server's modules can copy a template only from 17 on, so their call of initdb is replaced.
sub init_from_template {
    my ($node) = @_;
    my @copy   = ( 'cp', '-Rp', template(), $node->data_dir );
    my $run    = \&PostgreSQL::Test::Utils::system_or_bail;
    local *PostgreSQL::Test::Utils::system_or_bail = sub {
        my (@command) = @_;
        return $run->( $command[0] eq 'initdb' ? @copy : @command );
    };
    $node->init( force_initdb => 1 );
    return;
}

# A node with parvac preloaded, not yet started. Any index may go to a worker, and autovacuum
# and the scheduler are off until a test turns them on. So is the background writer, since a vacuum
# leaves dead rows on the pages that it has pinned. Later lines of configuration override these.
sub new_node {
    my ( $name, @conf ) = @_;
    my $node   = PostgreSQL::Test::Cluster->new($name);
    my $module = escaped_module('outwait_autovacuum');
    init_from_template($node);
    $node->append_conf(
        'postgresql.conf',
        join "\n",
        q{shared_preload_libraries = 'parvac'},
        qq{session_preload_libraries = '"$module"'},
        'autovacuum = off',
        'parvac.scheduler_workers = 0',
        'autovacuum_naptime = 1s',
        'log_autovacuum_min_duration = 0',
        'bgwriter_lru_maxpages = 0',
        'log_statement = none',
        'jit = off',
        'wal_init_zero = off',
        'shared_buffers = 64MB',
        'max_connections = 30',
        'max_worker_processes = 24',
        'max_parallel_workers = 20',
        'max_parallel_maintenance_workers = 16',
        'min_parallel_index_scan_size = 0',
        @conf
    );
    return $node;
}

sub start_node {
    my ( $name, @conf ) = @_;
    my $node = new_node( $name, @conf );
    $node->start;
    sql( $node, 'CREATE EXTENSION parvac; CREATE EXTENSION amcheck' );
    return $node;
}

# While poll runs, its sessions by node.
my %polling;

# Runs a script in a new session, as safe_psql does. The SELECTs of one poll share a session.
sub sql {
    my ( $node, $script ) = @_;
    my @statements = Session::statements_of($script)
      or return $node->safe_psql( 'postgres', $script );
    if ( $polling{sessions} && @statements == 1 && $statements[0] =~ /\ASELECT\b/ ) {
        my $session = \$polling{sessions}{ $node->name };
        ${$session} = Session->new($node) if !${$session} || !${$session}->is_quiet;
        return ${$session}->run(@statements);
    }
    return Session->new($node)->run(@statements);
}

# Calls a function until it returns a true value, and returns that; undef after the timeout.
sub poll {
    my ($function) = @_;
    my $deadline   = time + $PostgreSQL::Test::Utils::timeout_default;    ## no critic (PackageVars)
    my $pause      = 0.005;
    local $polling{sessions} = {};
    while ( time < $deadline ) {
        my $result = $function->();
        return $result if $result;
        sleep $pause;
        $pause *= 1.5 if $pause < 0.05;
    }
    return;
}

# Waits until a query returns true, also through errors and while the server lets nobody in.
sub wait_until {
    my ( $node, $query ) = @_;
    my $result;
    poll( sub { ( $result = eval { sql( $node, $query ) } // $@ ) eq 't' } )
      or croak "timed out waiting for: $query\n$result";
    return;
}

sub is_runnable {
    my ($pid) = @_;
    my $status = eval { PostgreSQL::Test::Utils::slurp_file("/proc/$pid/status") } // q{};
    return $status =~ /^State:\s+[RD]/m;
}

# Changes settings by reload, and returns once new sessions and running vacuums see them. undef
# resets one.
sub set_conf {
    my ( $node, %settings ) = @_;
    my @commands = map {
        defined $settings{$_} ? "ALTER SYSTEM SET $_ = '$settings{$_}';" : "ALTER SYSTEM RESET $_;"
    } sort keys %settings;
    my $before = sql( $node, "@commands SELECT pg_conf_load_time()" );
    $node->reload;
    wait_until( $node, "SELECT pg_conf_load_time() > '$before'" );

    # The postmaster has signaled the supervisor by now, which passes them on before it sleeps again.
    my $supervisor = sql( $node, q{SELECT pid FROM pg_stat_activity WHERE backend_type = 'parvac supervisor'} );
    poll( sub { !$supervisor || !is_runnable($supervisor) } ) or croak 'the supervisor never rests';
    return;
}

sub major_version {
    my ($node) = @_;
    return int( sql( $node, 'SHOW server_version_num' ) / 10_000 );
}

# The path of test/modules/NAME.cpp, built.
sub test_module {
    my ($name) = @_;
    return "$ENV{PARVAC_TEST_MODULES}/$name.so";
}

# The same, to go between single quotes.
sub escaped_module {
    my ($name) = @_;
    return test_module($name) =~ s/'/''/gr;
}

# A table with columns id, c1, c2, ..., a B-tree NAME_cN on each cN, and every third row dead.
# Autovacuum leaves it alone until the test resets autovacuum_enabled.
sub create_bloated_table {
    my ( $node, $name, %args ) = @_;
    my $rows       = $args{rows}       // 10_000;
    my $fillfactor = $args{fillfactor} // 90;
    my @numbers    = 1 .. ( $args{indexes} // 4 );
    my $columns    = join q{},  map { ", (id::bigint * 7919 * $_ % 100003)::int AS c$_" } @numbers;
    my $indexes    = join "\n",
      map { "CREATE INDEX ${name}_c$_ ON $name (c$_) WITH (fillfactor = $fillfactor);" } @numbers;
    sql( $node, <<"SQL" );
CREATE TABLE $name WITH (autovacuum_enabled = off) AS
    SELECT id $columns FROM generate_series(1, $rows) id;
$indexes
DELETE FROM $name WHERE id % 3 = 0;
SQL
    return;
}

# Expressions over the newest row that parvac.history has for a table.
sub last_run {
    my ( $node, $table, $expressions ) = @_;
    return sql( $node,
            "SELECT $expressions FROM parvac.history WHERE relid = '$table'::regclass"
          . ' ORDER BY run_id DESC LIMIT 1' );
}

# Repeats a statement until kill_kill is called on the result. Takes the command up to its options.
sub start_pgbench {
    my ( $node, $statement, @command ) = @_;
    my $script = $node->basedir . '/pgbench.sql';
    unlink $script;
    PostgreSQL::Test::Utils::append_to_file( $script, $statement );
    return IPC::Run::start( [ @command, qw(-n -T600 -f), $script, $node->connstr('postgres') ], '>', \my $output, '2>&1' );
}

# Runs commands in one session in the background, going on after errors.
sub start_sql {
    my ( $node, @commands ) = @_;
    my $job = { stdout => q{}, stderr => q{} };
    $job->{harness} = IPC::Run::start(
        [ 'psql', '-XAtq', '-d', $node->connstr('postgres'), map { ( '-c', $_ ) } @commands ],
        '<', \undef, '>', \$job->{stdout}, '2>', \$job->{stderr},
        IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default)    ## no critic (PackageVars)
    );
    return $job;
}

# Waits for what start_sql began, and returns its stdout and stderr.
sub finish_sql {
    my ($job) = @_;
    $job->{harness}->finish;
    chomp $job->{stdout};
    return ( $job->{stdout}, $job->{stderr} );
}

# Checks a table of create_bloated_table in both directions. amcheck finds missing entries. A
# stale one shows once its heap slot is in use again: the index then returns that row twice.
sub indexes_are_sound {
    my ( $node, $table, $label ) = @_;
    my @columns = split /\n/x, sql( $node,
        "SELECT attname FROM pg_attribute WHERE attrelid = '$table'::regclass AND attnum > 1"
          . ' AND NOT attisdropped' );
    my $checks = join q{}, map { "SELECT bt_index_parent_check('${table}_$_', true);" } @columns;
    my $negated = join q{}, map { ", -1 - $_" } @columns;
    my $scans   = join q{ UNION ALL },
      map { "SELECT count(*), sum(id) FROM $table WHERE $_ > -1000000" } @columns;
    my @results = grep { length } split /\n/x, sql( $node, <<"SQL" );
$checks
BEGIN;
INSERT INTO $table SELECT -id $negated FROM $table;
SELECT count(*), sum(id) FROM $table;
SET LOCAL enable_seqscan = off;
SET LOCAL enable_bitmapscan = off;
$scans;
ROLLBACK;
SQL
    my $sequential = shift @results;
    return is_deeply( \@results, [ ($sequential) x @columns ], $label );
}

1;
