# As driver.py.
use strict;
use DBI;

my ($name, $address) = @ARGV;
my %sources = (
    mysql   => ["mysql_socket=$address;mysql_server_prepare=1", "root"],
    MariaDB => ["mariadb_socket=$address", "root"],
    Pg      => ["host=$address", "postgres"],
    SQLite  => [":memory:", ""],
);
my ($source, $user) = @{$sources{$name}};
my $db = DBI->connect("DBI:$name:$source", $user, "", {RaiseError => 1, PrintError => 0});
$db->sqlite_create_function("sleep", 1, sub { select undef, undef, undef, $_[0] }) if $name eq "SQLite";

$| = 1;
print "ready\n";
while (my $line = <STDIN>) {
    chomp $line;
    my ($text, @values) = split /\t/, $line;
    print eval { $db->selectall_arrayref($text, undef, @values) } ? "done\n" : "done: $DBI::errstr\n";
}
