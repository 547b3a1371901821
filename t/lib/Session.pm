# A connection to a node, without psql. Starting psql takes several times the CPU of most queries
# in these tests, and they make thousands. Speaks the simple query protocol to a server that
# trusts its clients.
package Session;

use strict;
use warnings;

use Carp             qw(croak);
use IO::Socket::UNIX ();
use Socket           qw(SO_RCVTIMEO);

my $PROTOCOL_3 = 3 << 16;

my $QUOTED    = qr/'[^']*' | "[^"]*" | --[^\n]* | (?<!\w) (?<tag> \$\w*\$ ) .*? \k<tag>/xs;
my $STATEMENT = qr/(?: $QUOTED | [^;\\'"] )++/x;

# A script's statements, as psql would send them. None if it takes psql to run the script: for
# backslash commands, for COPY, or for semicolons that end no statement.
sub statements_of {
    my ($script) = @_;
    return if $script =~ m{\\' | /[*] | \b (?: atomic | copy | rule ) \b}xi;
    my @statements;
    while ( $script =~ /\G($STATEMENT)(?:;|\z)/gc ) { push @statements, $1 }
    return if ( pos $script // 0 ) < length $script;
    return grep { /\S/ } map { s/\A\s+//r } @statements;
}

sub new {
    my ( $class, $node ) = @_;
    my $path   = $node->host . '/.s.PGSQL.' . $node->port;
    my $socket = IO::Socket::UNIX->new( Peer => $path ) or croak "could not connect to $path: $!";
    my $self   = bless { socket => $socket }, $class;

    # A statement that waits for ever must fail its test, and not hang the suite.
    $socket->sockopt( SO_RCVTIMEO, pack 'l! l!', $ENV{PG_TEST_TIMEOUT_DEFAULT} // 180, 0 );

    my %parameters = (
        database         => 'postgres',
        user             => $ENV{PGUSER} // scalar getpwuid $>,
        application_name => $ENV{PGAPPNAME},
        client_encoding  => $ENV{PGCLIENTENCODING},
        options          => $ENV{PGOPTIONS},
        timezone         => $ENV{PGTZ},
    );
    my @pairs = map { ( $_, $parameters{$_} ) } grep { defined $parameters{$_} } keys %parameters;
    $self->send_message( q{}, pack 'N (Z*)*', $PROTOCOL_3, @pairs, q{} );
    $self->read_answer('connecting');
    return $self;
}

# Returns what psql -Atq would print, and dies at the first error.
sub run {
    my ( $self, @statements ) = @_;
    my @rows;
    for my $statement (@statements) {
        utf8::encode($statement) if utf8::is_utf8($statement);
        $self->send_message( 'Q', "$statement\0" );
        push @rows, $self->read_answer("running: $statement");
    }
    return join "\n", @rows;
}

# Whether the server has nothing to say. To an idle session, it speaks only to end it.
sub is_quiet {
    my ($self) = @_;
    vec( my $readable = q{}, fileno $self->{socket}, 1 ) = 1;
    return !select $readable, undef, undef, 0;
}

# The socket closes when the backend has exited, so its locks are gone and its statistics are in.
sub DESTROY {
    my ($self) = @_;
    local ( $!, $@, $? ) = ( 0, q{}, 0 );
    $self->send_message( 'X', q{} );
    1 while defined $self->read_bytes(1);
    return;
}

sub send_message {
    my ( $self, $type, $body ) = @_;

    # Reading reports a lost connection, with the server's last words.
    local $SIG{PIPE} = 'IGNORE';
    print { $self->{socket} } $type, pack( 'N', 4 + length $body ), $body;
    return;
}

sub read_bytes {
    my ( $self, $count ) = @_;
    my $bytes = q{};
    while ( length $bytes < $count ) {
        my $read = read $self->{socket}, $bytes, $count - length $bytes, length $bytes;
        return if !$read && ( defined $read || !$!{EINTR} );
    }
    return $bytes;
}

# Reads until the server is ready again, and returns the rows.
sub read_answer {
    my ( $self, $activity ) = @_;
    my ( @rows, $error );
    while (1) {
        my ( $type, $length ) = unpack 'a N', $self->read_bytes(5) // last;
        my $body = $self->read_bytes( $length - 4 ) // last;
        push @rows, format_row($body) if $type eq 'D';
        print format_report($body)    if $type eq 'N';
        $error = format_report($body) if $type eq 'E';
        next                          if $type ne 'Z';
        return @rows                  if !$error;
        last;
    }
    croak $error // "the server closed the connection, or did not answer\n", "while $activity";
}

sub format_row {
    my ($body) = @_;
    my @values;
    for ( 1 .. unpack 'n', substr $body, 0, 2, q{} ) {
        my $length = unpack 'l>', substr $body, 0, 4, q{};
        push @values, $length < 0 ? q{} : substr $body, 0, $length, q{};
    }
    return @values ? join q{|}, @values : ();
}

sub format_report {
    my ($body) = @_;
    my %field  = $body =~ /([^\0])([^\0]*)\0/g;
    my %label  = ( M => $field{S}, D => 'DETAIL', H => 'HINT', W => 'CONTEXT' );
    return join q{}, map { "$label{$_}:  $field{$_}\n" } grep { defined $field{$_} } qw(M D H W);
}

1;
