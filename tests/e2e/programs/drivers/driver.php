<?php
// As driver.py.
[, $name, $address] = $argv;

if ($name == "mysqli") {
    $db = mysqli_init();
    if (is_numeric($address)) {
        $db->ssl_set(null, null, "certificate", null, null);
        $db->real_connect("127.0.0.1", "root", "", "", (int)$address, null, MYSQLI_CLIENT_SSL);
    } else {
        $db->real_connect("localhost", "root", "", "", 0, $address);
    }
    $run = fn($text, $values) => $values ? $db->execute_query($text, $values) : $db->query($text);
} elseif ($name == "pgsql") {
    $db = pg_connect("host=$address user=postgres");
    $run = function ($text, $values) use ($db) {
        $text = preg_replace_callback('/\?/', function () use (&$number) { return '$' . ++$number; }, $text);
        ($values ? @pg_query_params($db, $text, $values) : @pg_query($db, $text)) or throw new Exception();
    };
} else {
    $db = match ($name) {
        "pdo_mysql" => new PDO("mysql:unix_socket=$address", "root"),
        "pdo_pgsql" => new PDO("pgsql:host=$address", "postgres"),
        "pdo_sqlite" => new PDO("sqlite::memory:"),
    };
    if ($name == "pdo_sqlite") {
        $db->sqliteCreateFunction("sleep", fn($seconds) => usleep((int)($seconds * 1e6)));
    }
    $run = function ($text, $values) use ($db) {
        $statement = $db->prepare($text);
        $statement->execute($values);
        $statement->fetchAll();
    };
}

echo "ready\n";
while ($line = fgets(STDIN)) {
    $values = explode("\t", rtrim($line, "\n"));
    try {
        $run(array_shift($values), $values);
        echo "done\n";
    } catch (Exception $error) {
        echo "done: ", $error->getMessage(), "\n";
    }
}
