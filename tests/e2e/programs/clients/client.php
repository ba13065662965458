<?php
// As client.py. Run it with -n, or php.ini loads the driver at the start.
echo "ready\n";
$database = null;
while ($query = fgets(STDIN)) {
    if (!$database) {
        dl("mysqlnd");
        dl("mysqli");
        $database = new mysqli("localhost", "root", "", "", 0, $argv[1]);
    }
    echo "row " . $database->query(trim($query))->fetch_row()[0] . "\n";
}
