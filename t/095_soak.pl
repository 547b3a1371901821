# Writers, DDL and vacuums run on a primary with a standby, under random cancels, terminations and
# reloads. Each round ends in a crash, after which both servers' rows and indexes are checked.
#
# The scheduler is at work, and the tables pass their freeze age again and again.
#
# PARVAC_SOAK_SECONDS sets the duration. With PARVAC_SOAK_FAULTS it goes on, without a pause between
# faults, until so many have struck. PARVAC_SEED seeds every choice; the timing of the processes
# differs from run to run all the same.
# Versions: 15 18
use strict;
use warnings;

use List::Util qw(any sum);
use ParvacTest qw(new_node sql major_version wait_until start_sql finish_sql);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils qw(slurp_file);
use Shapes qw(load_shapes all_kinds kinds each_method pick random_seed least_memory);
use Test::More;
use Time::HiRes qw(time sleep);

my $SECONDS       = $ENV{PARVAC_SOAK_SECONDS} // 60;
my $LEAST_FAULTS  = $ENV{PARVAC_SOAK_FAULTS}  // 0;
my $ROUND_SECONDS = $LEAST_FAULTS ? 60 : 8;
my $LOOKS         = $LEAST_FAULTS ? 10 : 50;
my $ROWS          = 3000;
my $WRITERS       = 2;
my @LOGGED        = qw(wide narrow roomy parted);
my @TABLES        = ( @LOGGED, 'transient' );
my $PATIENCE      = $PostgreSQL::Test::Utils::timeout_default;    ## no critic (PackageVars)

# Vacuums are throttled so that faults find them at work.
my $primary = new_node(
    'primary',
    'wal_level = replica',
    'max_wal_senders = 4',
    'max_wal_size = 128MB',
    'restart_after_crash = on',
    'shared_buffers = 16MB',
    'bgwriter_lru_maxpages = 100',
    'deadlock_timeout = 200ms',
    'log_autovacuum_min_duration = -1',
    'autovacuum_vacuum_scale_factor = 0.01',
    'autovacuum_vacuum_cost_delay = 10ms',
    'autovacuum_vacuum_cost_limit = 100',
    'vacuum_cost_limit = 100',
    'autovacuum_max_workers = 1',
    'autovacuum_freeze_max_age = 100000',
    'parvac.scheduler_workers = 3',
);
$primary->start;
sql( $primary, 'CREATE EXTENSION parvac' );
load_shapes($primary);
my $least_memory = least_memory($primary);

# "roomy" has few rows a page, so that the least memory means several passes on 17 and later.
sql( $primary, <<"SQL" );
CALL create_shape('wide', @{[ kinds( all_kinds($primary) ) ]}, $ROWS);
CALL create_shape('narrow', '{unique, sparse, gin}', $ROWS);
CALL create_shape('roomy', '{btree, hash, spgist}', $ROWS, clauses => 'WITH (fillfactor = 10)');
CALL create_shape('transient', '{btree, gist, gin_pending}', 0, persistence => 'UNLOGGED');
CALL create_table('parted', @{[ kinds( each_method() ) ]}, clauses => 'PARTITION BY HASH (id)');
CREATE TABLE parted_0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE parted_1 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CALL add_rows('parted', $ROWS);
CALL create_indexes('parted');
CALL add_toasted_column('narrow');
ALTER TABLE wide SET (autovacuum_parallel_workers = 2);
ALTER TABLE parted SET (autovacuum_parallel_workers = 2);
SELECT pg_create_physical_replication_slot('standby', true);
SQL

# Before 18 a VACUUM of "long" has a reader. A throttled one would keep the table for too long.
my @WITH_READER = major_version($primary) < 18 ? 'long' : ();
sql( $primary, <<'SQL' ) if @WITH_READER;
CALL create_shape('long', '{unique, btree}', 0,
                  clauses => 'WITH (fillfactor = 10, autovacuum_vacuum_cost_delay = 0)');
ALTER TABLE long ADD padding text DEFAULT repeat('x', 300);
CALL add_rows('long', 12000);
SQL
$primary->backup('start');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup( $primary, 'start', has_streaming => 1 );
$standby->append_conf( 'postgresql.conf', q{primary_slot_name = 'standby'} );
$standby->start;
sql( $primary, 'ALTER SYSTEM SET autovacuum = on; SELECT pg_reload_conf()' );

my $seed = random_seed();

# The workload. Each function gives the commands of one step of a session.

# A writer has rows of its own, and replaces each one that it deletes by another with the same id.
sub write_rows {
    my ($writer) = @_;
    my $table    = pick( @TABLES, @WITH_READER );
    my $salt     = int rand 1e9;
    my $some     = "id % $WRITERS = $writer AND scatter(id, $salt) < " . pick( 1, 4, 12 );
    my $replace  = "WITH gone AS (DELETE FROM $table WHERE $some RETURNING id)"
      . " INSERT INTO $table (id, n) SELECT id, scatter(id, -$salt) FROM gone";
    return pick(
        $replace,
        "BEGIN; $replace; ROLLBACK",
        "UPDATE $table SET n = scatter(id, -$salt) WHERE $some",
        "UPDATE $table SET note = $salt WHERE $some",
      ),
      'SELECT pg_sleep(0.08)';
}

# What is built anew forgets its stale entries, so most of this leaves "wide" alone.
sub change_schema {
    my $table = pick(qw(narrow roomy parted_0 transient));
    my $any   = pick( $table, 'wide', @WITH_READER );
    my $steps = pick(
        [
            "CREATE INDEX CONCURRENTLY IF NOT EXISTS passing ON $any (note)",
            'DROP INDEX CONCURRENTLY IF EXISTS passing'
        ],
        [
            "CREATE INDEX IF NOT EXISTS passing ON $any USING hash (note)",
            'DROP INDEX IF EXISTS passing'
        ],

        # Not "narrow": rebuilding its TOAST index under writers loses entries on a stock 18.6 too.
        [ 'REINDEX TABLE CONCURRENTLY ' . pick(qw(roomy parted_0 transient)) ],
        [ pick( 'REINDEX TABLE', 'VACUUM FULL' ) . " $table" ],
        ["ALTER TABLE $any SET (autovacuum_parallel_workers = @{[ pick( 1, 2, 4 ) ]})"],
        ["ALTER TABLE $any SET (parvac.cost_weight = @{[ pick( 0.5, 1, 3 ) ]})"],
        ["BEGIN; LOCK $any; ALTER TABLE $any RENAME TO renamed; ROLLBACK"],
        ["TRUNCATE transient; CALL add_rows('transient', $ROWS)"],
        [
            'DROP TABLE IF EXISTS brief',
            "CALL create_shape('brief', '{btree, hash, gin}', 500)",
            'ALTER TABLE brief SET (autovacuum_parallel_workers = 2); DELETE FROM brief'
        ],
        ['CHECKPOINT'],
    );
    return @{$steps}, 'SELECT pg_sleep(0.7)';
}

sub vacuum_table {
    my $option = pick(
        ('INDEX_CLEANUP on') x 4,
        'INDEX_CLEANUP off',
        qw(FREEZE ANALYZE DISABLE_PAGE_SKIPPING)
    );
    return 'SET vacuum_cost_delay = ' . pick( 0, 10, 10, 20 ),
      'SET maintenance_work_mem = ' . pick( $least_memory, 65_536 ),
      "VACUUM (@{[ pick( q{}, map { qq{PARALLEL $_, } } 0, 1, 2, 2, 4 ) ]}$option) "
      . pick( 'wide', @TABLES ),
      'SELECT pg_sleep(0.2)';
}

sub vacuum_with_reader {
    my $option = pick( 'INDEX_CLEANUP on', 'FREEZE' );
    return 'SET vacuum_cost_delay = 0', "VACUUM (PARALLEL 1, DISABLE_PAGE_SKIPPING, $option) long",
      'SELECT pg_sleep(0.2)';
}

sub use_xids {
    return 'SET synchronous_commit = off',
      'DO $$ BEGIN FOR i IN 1..3000 LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END $$',
      'SELECT pg_sleep(0.3)';
}

my @sessions = map { { step => $_ } } \&use_xids, \&change_schema, \&vacuum_table, \&vacuum_table;
push @sessions, { step => \&vacuum_with_reader } if @WITH_READER;
for my $writer ( 0 .. $WRITERS - 1 ) {
    push @sessions, { step => sub { write_rows($writer) } };
}

sub has_ended {
    my ($job) = @_;
    $job->{harness}->pump_nb if $job->{harness}->pumpable;
    return !$job->{harness}->pumpable;
}

sub keep_sessions_busy {
    for my $session ( grep { !$_->{job} || has_ended( $_->{job} ) } @sessions ) {
        finish_sql( $session->{job} ) if $session->{job};
        $session->{job} = start_sql( $primary, map { $session->{step}->() } 1 .. 30 );
    }
    return;
}

# The faults. Each function returns whether it found something to strike.

my %VICTIMS = (
    'manual leader' => 'SELECT pid FROM parvac.activity WHERE workers > 0 AND NOT is_autovacuum',
    'autovacuum leader' => 'SELECT pid FROM parvac.activity WHERE workers > 0 AND is_autovacuum',
    'scheduled vacuum'  => q{SELECT pid FROM parvac.activity WHERE started_by = 'scheduler'},
    'any vacuum'        => 'SELECT pid FROM parvac.activity',
    'worker'            => q{SELECT worker_pid FROM parvac.index_progress
                             WHERE worker_pid <> pid AND state IN ('vacuuming', 'cleaning up')},
    'reader'             => q{SELECT pid FROM pg_stat_activity WHERE backend_type = 'parvac reader'},
    'leader of a reader' => q{SELECT pid FROM parvac.activity WHERE relation = 'public.long'
                              AND 'parvac reader' IN (SELECT backend_type FROM pg_stat_activity)},
    'supervisor' => q{SELECT substring(detail FROM 'process (\d+)')::int FROM parvac.status
                      WHERE component = 'supervisor' AND active},
);

# Looks for a victim for a moment, and returns an expression of its pid.
sub strike {
    my ( $victim, $expression ) = @_;
    return sql( $primary, <<"SQL" );
CREATE FUNCTION pg_temp.victim() RETURNS SETOF integer LANGUAGE plpgsql AS \$\$
BEGIN
    FOR attempt IN 1..$LOOKS LOOP
        RETURN QUERY $VICTIMS{$victim} ORDER BY random() LIMIT 1;
        EXIT WHEN FOUND;
        PERFORM pg_sleep(0.01), pg_stat_clear_snapshot();
    END LOOP;
END \$\$;
SET client_min_messages = error;
SELECT $expression FROM pg_temp.victim() pid;
SQL
}

# parvac stays on, since the server's own vacuum of several passes can leave stale GIN entries.
sub reload_settings {
    my %choices = (
        autovacuum_vacuum_cost_delay             => [ 0.5, 5,   10, 20 ],
        autovacuum_vacuum_cost_limit             => [ 50,  100, 400 ],
        vacuum_cost_limit                        => [ 50,  100, 400 ],
        autovacuum_work_mem                      => [ -1,  $least_memory ],
        max_parallel_workers                     => [ 1,   4, 20, 20 ],
        'parvac.autovacuum_max_parallel_workers' => [ 1,   2, 4 ],
        'parvac.autovacuum_pool_size'            => [ -1,  2 ],
        'parvac.max_cost_rate'                   => [ 0,   0, 20_000 ],
        'parvac.scheduler_workers'               => [ 2,   3, 4 ],
        'parvac.autovacuum_max_boost'            => [ 1,   5 ],
        'parvac.max_wal_rate'                    => [ 0,   0, 2000 ],
        'parvac.max_replica_lag'                 => [ 0,   50 ],
    );
    sql( $primary, join q{},
        map { "ALTER SYSTEM SET $_ = @{[ pick( @{ $choices{$_} } ) ]};" } sort keys %choices );
    return strike( 'worker', 'pg_reload_conf()' ) eq 't'
      || !sql( $primary, 'SELECT pg_reload_conf()' );
}

# The vacuum may end before its rate is set, which is an error.
sub change_rate {
    my $pid  = strike( 'any vacuum', 'pid' ) or return 0;
    my $rate = pick( 3000, 50_000, q{'Infinity'}, 'NULL' );
    return $primary->psql( 'postgres', "SELECT parvac.set_cost_rate($pid, $rate)",
        stderr => \my $error ) == 0;
}

sub crash_and_start {
    my ($node) = @_;
    $node->stop('immediate');
    $node->start;
    return 1;
}

my %killed;

# Once the postmaster has reaped its child, it lets nobody in until it has recovered.
sub kill_process {
    my ($victim) = @_;
    my $pid      = strike( $victim, 'pid' ) or return 0;
    my $log_end  = -s $primary->logfile;
    kill 'KILL', $pid;
    sleep 0.01 while kill 0, $pid;
    wait_until( $primary, 'SELECT true' );
    $killed{$pid} = 1;
    return slurp_file( $primary->logfile, $log_end ) =~ /\(PID $pid\) was terminated by signal 9/;
}

my %FAULTS = (
    'reload during a parallel pass' => \&reload_settings,
    'change of rate'                => \&change_rate,
    'termination: supervisor' => sub { kill 'TERM', strike( 'supervisor', 'pid' ) || return 0 },
    'crash: standby'          => sub { crash_and_start($standby) },
);
my @OF_READERS = @WITH_READER ? ( 'reader', 'leader of a reader' ) : ();
for my $victim ( 'manual leader', 'autovacuum leader', 'scheduled vacuum', 'worker', @OF_READERS ) {
    $FAULTS{"cancel: $victim"}      = sub { strike( $victim, 'pg_cancel_backend(pid)' ) eq 't' };
    $FAULTS{"termination: $victim"} = sub { strike( $victim, 'pg_terminate_backend(pid)' ) eq 't' };
}
$FAULTS{'cancel: any vacuum'} = sub { strike( 'any vacuum', 'pg_cancel_backend(pid)' ) eq 't' };

my %CRASHES = (
    'crash: SIGKILL of a worker'             => sub { kill_process('worker') },
    'crash: SIGKILL of a manual leader'      => sub { kill_process('manual leader') },
    'crash: SIGKILL of an autovacuum leader' => sub { kill_process('autovacuum leader') },
    'crash: SIGKILL of a scheduled vacuum'   => sub { kill_process('scheduled vacuum') },
    'crash: immediate shutdown' => sub { strike( 'worker', 'pid' ) && crash_and_start($primary) },
);
$CRASHES{'crash: SIGKILL of a reader'} = sub { kill_process('reader') } if @WITH_READER;

my %struck = map { $_ => 0 } keys %FAULTS, keys %CRASHES;

my %spared_until;

# A random fault, from those that have not struck yet if there are any.
sub inject_one_of {
    my ($faults) = @_;
    my @all      = sort keys %{$faults};
    my @missing  = grep { !$struck{$_} } @all;
    my $kind     = pick( @missing ? @missing : @all );
    keep_sessions_busy();

    # Else one or the other would always be gone.
    if ( $kind =~ /supervisor|standby/ && $struck{$kind} ) {
        return 0 if time < ( $spared_until{$kind} // 0 );
        $spared_until{$kind} = time + $ROUND_SECONDS / 2;
    }
    return ++$struck{$kind} if $faults->{$kind}->();

    # Some settings leave no room for workers or readers.
    reload_settings() if @missing || $faults == \%CRASHES;
    return 0;
}

# The checks.

my %seen;

# A crash loses the history, so it is counted before each.
sub count_vacuums {
    my %counts = (
        'vacuums completed'     => q{outcome = 'completed'},
        'of them with workers'  => q{outcome = 'completed' AND workers_launched > 0},
        'of those, autovacuums' =>
          q{outcome = 'completed' AND workers_launched > 0 AND is_autovacuum},
        'vacuums of several passes' => 'index_passes > 1',
        q{the scheduler's}          => q{outcome = 'completed' AND started_by = 'scheduler'},
        'vacuums for age' => q{outcome = 'completed' AND reason IN ('wraparound', 'freeze ahead')},
    );
    my @names   = keys %counts;
    my $filters = join ', ', map { "count(*) FILTER (WHERE $counts{$_})" } @names;
    my @values  = split /[|]/, sql( $primary, "SELECT $filters FROM parvac.history" );
    $seen{$_} += shift @values for @names;
    return;
}

sub for_logged_tables {
    my ( $node, $query ) = @_;
    return sql( $node, join ';', map { $query =~ s/TABLE/$_/gr } @LOGGED, @WITH_READER );
}

my $IDS          = 'SELECT count(*), sum(id) FROM TABLE WHERE n IS NOT NULL';
my $CONTENTS     = 'SELECT sum(hashtext((ctid, t)::text)) FROM TABLE t';
my $original_ids = for_logged_tables( $primary, $IDS );

# Replay would cancel the check's queries. It must not stop inside the truncation of a table.
sub pause_standby {
    while (1) {
        sql( $standby, 'SELECT pg_wal_replay_pause()' );
        wait_until( $standby, q{SELECT pg_get_wal_replay_pause_state() = 'paused'} );
        last if !sql( $standby, q{SELECT count(*) FROM pg_locks WHERE mode ~ 'AccessExclusive'} );
        sql( $standby, 'SELECT pg_wal_replay_resume()' );
    }
    return;
}

# Autovacuum goes on meanwhile.
sub servers_are_sound {
    my ($label) = @_;
    sql( $primary, <<'SQL' );
SET client_min_messages = warning;
DROP INDEX IF EXISTS passing;
SELECT format('DROP INDEX %s', indexrelid::regclass) FROM pg_index WHERE NOT indisvalid \gexec
SQL
    $primary->wait_for_catchup( $standby, 'replay', $primary->lsn('flush') );
    pause_standby();
    my $problems = q{SELECT index_problems('TABLE')};
    my %found    = (
        primary  => for_logged_tables( $primary, $problems ),
        standby  => for_logged_tables( $standby, $problems ),
        ids      => for_logged_tables( $primary, $IDS ),
        contents => for_logged_tables( $standby, $CONTENTS ),
    );
    sql( $standby, 'SELECT pg_wal_replay_resume()' );
    return is_deeply(
        \%found,
        {
            primary  => q{},
            standby  => q{},
            ids      => $original_ids,
            contents => for_logged_tables( $primary, $CONTENTS )
        },
        $label
    );
}

# What the faults, and sessions that get in each other's way, make any server say. A worker cannot
# map its segment if its leader was stopped while it started. The launcher may start an autovacuum
# worker before the last has given up its PGPROC.
my $EXPECTED = join q{|}, split /\n/, <<'MESSAGES';
(?:vacuuming the indexes of ".*" serially after an error: )?canceling statement due to user request
canceling autovacuum task
(?:vacuuming the indexes of ".*" serially after an error: )?terminating .* due to administrator command
deadlock detected
(?:cannot reindex invalid index ".*" concurrently, skipping|skipping reindex of invalid index)
cannot reindex invalid index ".*" on TOAST table, skipping
could not map dynamic shared memory segment
process \d+ is not leading a vacuum
PID \d+ is not a PostgreSQL (?:server|backend) process
the database system is (?:starting up|shutting down|in recovery mode|not (?:yet )?accepting)
(?:streaming replication receiver ".*" )?could not connect to the primary server
could not (?:receive data from WAL stream|send data to WAL stream|send end-of-streaming message)
(?:could not start WAL streaming: ERROR:  )?replication slot "standby" is active
connection to client lost
sorry, too many clients already
autovacuum worker took too long to start
(?:oldest xmin|cutoff for removing and freezing tuples) is far in the past
table .* (?:is past its freeze age|will reach the wraparound failsafe)
MESSAGES

sub unexpected_messages {
    my ($node) = @_;
    my $log = slurp_file( $node->logfile );
    my @unexpected;
    while ( $log =~
/^(.*?(?:(?:WARNING|ERROR|FATAL|PANIC):  |TRAP:|was terminated by|exited with exit code [^1]).*)$/gm
      )
    {
        my $line = $1;
        next if $line =~ /(?:WARNING|ERROR|FATAL):  (?:$EXPECTED)/;
        next if $line =~ /\(PID (\d+)\) was terminated by signal 9/ && $killed{$1};
        push @unexpected, $line;
    }
    return join "\n", @unexpected;
}

sub run_round {
    sql( $primary, "TRUNCATE transient; CALL add_rows('transient', $ROWS)" );
    my $round_end = time + $ROUND_SECONDS;
    while ( time < $round_end ) {
        inject_one_of( \%FAULTS );
        sleep rand 0.4 if !$LEAST_FAULTS;
    }
    count_vacuums();
    until ( inject_one_of( \%CRASHES ) ) {
        die "no vacuum had workers to crash\n" if time > $round_end + $PATIENCE;
    }
    finish_sql( delete $_->{job} ) for @sessions;
    return;
}

sub run_rounds {
    my $end    = time + $SECONDS;
    my $rounds = 0;
    while ( time < $end || !$seen{'vacuums for age'} || any { !$_ } values %struck ) {
        if ( time > $end + $PATIENCE ) {
            diag( 'still waiting for: ', join ', ', grep { !$struck{$_} } sort keys %struck );
            diag('and for a vacuum for age') if !$seen{'vacuums for age'};
            die "not every kind of fault found a victim\n";
        }
        run_round();
        my $faults = sum( values %struck );
        servers_are_sound( 'rows and indexes are sound after crash ' . ++$rounds . ", fault $faults" ) or last;
        $end = time + 1 if $faults < $LEAST_FAULTS;
    }
    return;
}

run_rounds();
sql( $primary, 'ALTER SYSTEM RESET ALL' );
$primary->restart;
for_logged_tables( $primary,
    q{CALL note_sizes('TABLE'); VACUUM (PARALLEL 4, INDEX_CLEANUP on) TABLE; CALL refill('TABLE')}
);
servers_are_sound('and after a last vacuum, with every freed slot in use');

$_->stop for $primary, $standby;
is( unexpected_messages($_), q{}, 'nothing unexpected in the log of the ' . $_->name )
  for $primary, $standby;
cmp_ok( $seen{'of those, autovacuums'}, '>', 0, 'parallel autovacuums ran to their end' );
cmp_ok( $seen{q{the scheduler's}},      '>', 0, q{and so did the scheduler's} );

note "seed $seed, ", sum( values %struck ), ' faults';
note sprintf '%6d  %s', $struck{$_}, $_ for sort keys %struck;
note sprintf '%6d  %s', $seen{$_},   $_ for sort { $seen{$b} <=> $seen{$a} } keys %seen;

done_testing();
