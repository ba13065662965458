<?php
// Passes its own backtrace to rmdir, from many kinds of frame. PHP pairs each function with the line
// that called it, and has no line for a call that its own functions make.
function describe() {
    $trace = debug_backtrace();
    $frames = [];
    foreach ($trace as $i => $call) {
        $outer = $trace[$i + 1] ?? [];
        $name = ($outer["function"] ?? "eval") === "eval" ? "{main}" : $outer["function"];
        $class = isset($outer["class"]) ? "$outer[class]::" : "";
        if (isset($call["line"]))
            $frames[] = "$class$name $call[file] $call[line]";
    }
    return "/no/" . implode("|", $frames);
}

function mark() {
    @rmdir(describe());
}

function recurse($depth) {
    return $depth ? recurse($depth - 1) : array_map(fn($item) => mark(), [1]);
}

function generate() {
    yield mark();
    yield mark();
}

class Größe {
    function __construct() { mark(); }
    static function make() { return new self(); }
}

mark();
recurse(20);
foreach (generate() as $item);
Größe::make();
if (class_exists("Fiber")) {
    $fiber = new Fiber(function () { mark(); Fiber::suspend(); recurse(2); });
    $fiber->start();
    $fiber->resume();
}
for ($number = 0; $number < 60; $number++)
    eval(str_repeat("\n", $number) . "mark();");

if (function_exists("pcntl_fork") && pcntl_fork())
    pcntl_wait($status);
else
    mark();
