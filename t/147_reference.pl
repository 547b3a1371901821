# docs/reference.md explains every setting, view and column, and none that does not exist.
# Versions: any
use strict;
use warnings;

use FindBin                 qw($RealBin);
use List::Util              qw(uniq);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

use ParvacTest qw(start_node sql wait_until);

my $node       = start_node( 'reference', 'parvac.scheduler_workers = 2' );
my $page       = slurp_file("$RealBin/../docs/reference.md");
my %section_of = $page =~ /^\#+ ([^\n]+)\n(.*?)(?=^\#|\z)/gms;

sub sorted_rows {
    my ($query) = @_;
    return [ sort split /\n/, sql( $node, $query ) ];
}

# The names in the first column of a section's table that has a heading like this.
sub names_in_table {
    my ( $section, $heading ) = @_;
    my ($rows) = $section =~ /^[|] $heading [|].*\n((?:[|].*\n)+)/m or return;
    return map { /`([^`]+)`/g } $rows =~ /^[|]([^|]+)/gm;
}

is_deeply( [ sort( names_in_table( $section_of{Settings}, 'name' ) ) ],
    sorted_rows(q{SELECT name FROM pg_settings WHERE name LIKE 'parvac.%'}), 'the settings' );

my $views = sorted_rows(q{SELECT viewname FROM pg_views WHERE schemaname = 'parvac'});
is_deeply( [ sort( names_in_table( $section_of{Views}, 'view' ) ) ], $views, 'the views' );

my %is_common = map { $_ => 1 } names_in_table( $section_of{'Common columns'}, 'column' );

# table_options has a page of its own.
for my $view ( grep { $_ ne 'table_options' } @{$views} ) {
    my $section = $section_of{"parvac.$view"};
    my ($list)  = $section =~ /common-columns[)]([^.:|]*)/;
    my @common  = grep { $is_common{$_} } ( $list // q{} ) =~ /`(\w+)`/g;
    is_deeply(
        [ sort( uniq( @common, names_in_table( $section, 'column' ) ) ) ],
        sorted_rows("SELECT attname FROM pg_attribute WHERE attrelid = 'parvac.$view'::regclass"),
        "the columns of $view"
    );
}

wait_until( $node, 'SELECT bool_and(active) FROM parvac.status' );
my @components = names_in_table( $section_of{'parvac.status'}, '`component` [|] when it is not active' );
is_deeply( [ sort @components ], sorted_rows('SELECT component FROM parvac.status'), 'the components' );

done_testing();
