# The check that the shape, differential and soak tests rely on finds a single missing or stale
# entry in every kind of index.
# Versions: any
use strict;
use warnings;

use List::Util qw(uniq);
use ParvacTest qw(start_node sql);
use Shapes     qw(load_shapes all_kinds kinds);
use Test::More;

my $node = start_node('main');
load_shapes($node);
my @kinds = all_kinds($node);

# Neither writes nor vacuums touch an index that is not ready. A vacuum then notes that the table
# has none.
sub behind_the_indexes_of {
    my ( $heap, $commands ) = @_;
    sql( $node, <<"SQL" );
UPDATE pg_index SET indisready = false WHERE indrelid = '$heap'::regclass;
$commands;
UPDATE pg_index SET indisready = true WHERE indrelid = '$heap'::regclass;
UPDATE pg_class SET relhasindex = true WHERE oid = '$heap'::regclass;
SQL
    return;
}

sub kinds_reported {
    my ( $table, $problem ) = @_;
    my $report = sql( $node, "SELECT index_problems('$table')" );
    return [ uniq sort $report =~ /^${table}_(\w+)_\d+: $problem/gm ];
}

# With one key throughout, so that BRIN's summary leaves out the others.
for my $table (qw(missing stale)) {
    sql( $node, <<"SQL" );
CALL create_table('$table', @{[ kinds(@kinds) ]});
INSERT INTO $table (id, n) SELECT generate_series(1, 20), 0;
CALL create_indexes('$table');
SQL
    is( sql( $node, "SELECT index_problems('$table')" ), q{}, "$table starts out sound" );
}

behind_the_indexes_of( 'missing', 'INSERT INTO missing (id, n) VALUES (22, 199)' );
is_deeply( kinds_reported( 'missing', 'finds' ), \@kinds, 'a missing entry is found' );

behind_the_indexes_of( 'stale', 'DELETE FROM stale WHERE id = 10; VACUUM stale' );
sql( $node, q{CALL refill('stale')} );
is_deeply(
    kinds_reported( 'stale', '(?:finds|points)' ),
    [ grep { $_ ne 'brin' } @kinds ],
    'a stale entry is found wherever entries point at rows'
);

sql( $node, <<'SQL' );
CALL create_shape('toasted', '{}', 400);
CALL add_toasted_column('toasted');
DELETE FROM toasted WHERE id = (SELECT min(id) FROM toasted WHERE payload IS NOT NULL);
SQL
my $toast = sql( $node, q{SELECT reltoastrelid::regclass FROM pg_class WHERE relname = 'toasted'} );
behind_the_indexes_of( $toast, 'VACUUM toasted' );
like(
    sql( $node, q{CALL refill('toasted'); SELECT index_problems('toasted')} ),
    qr/^\Q$toast\E: finds \d+ chunks of \d+, through \S/m,
    'and in the index of a TOAST table'
);

is(
    sql( $node, q{CREATE INDEX unasked ON toasted (note); SELECT scan_problems('toasted')} ),
    'unasked: no plan used it',
    'an index that no scan used does not pass for sound'
);

done_testing();
