# The Prometheus alert rules are valid, fire when they should, and use the collector's metrics.
# Versions: any
use strict;
use warnings;

use FindBin                 qw($RealBin);
use PostgreSQL::Test::Utils qw(command_like slurp_file);
use Test::More;

my $directory = "$RealBin/../docs/sql_exporter";
my $rules     = "$directory/parvac.rules.yml";

my %is_metric =
  map { $_ => 1 } slurp_file("$directory/parvac.collector.yml") =~ /metric_name: (\w+)/g;
my @used = slurp_file($rules) =~ /\b(parvac_\w+)/g;
ok( scalar @used, 'the rules use metrics' );
is_deeply( [ grep { !$is_metric{$_} } @used ], [], 'and the collector has each' );

SKIP: {
    skip 'promtool is not installed', 1 if !grep { -x "$_/promtool" } split /:/, $ENV{PATH};
    command_like( [ qw(promtool check rules), $rules ], qr/SUCCESS: 4 rules/, 'the rules are valid' );
    command_like( [ qw(promtool test rules), "$RealBin/fixtures/alerts.yml" ],
        qr/SUCCESS/, 'they fire when they should' );
}

done_testing();
