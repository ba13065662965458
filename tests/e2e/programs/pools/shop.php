<?php
// Waits for as many milliseconds as the query says, and answers with its process id.

function load_orders(int $milliseconds) {
    if ($milliseconds) {
        usleep($milliseconds * 1000); # slow
    }
}

load_orders((int) $_SERVER["QUERY_STRING"]);
echo "worker ", getmypid();
