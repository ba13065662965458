# As client.py.
use strict;
use warnings;

$| = 1;
print "ready\n";
my $database;
while (my $query = <STDIN>) {
    chomp $query;
    require DBI;
    $database //= DBI->connect("DBI:mysql:mysql_socket=$ARGV[0]", "root", "", {RaiseError => 1});
    print "row ", $database->selectrow_array($query), "\n";
}
