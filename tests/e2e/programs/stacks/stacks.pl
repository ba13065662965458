# Passes its own backtrace to rmdir, from many kinds of frame. Perl pairs each subroutine with the
# line that called it, and counts an eval block as a call.
use Config;

sub describe {
    my (@frames, @place);
    for (my $level = 0; my @call = caller $level; $level++) {
        next if $call[3] eq "(eval)" && !defined $call[6];
        push @frames, "$call[3] @place" if @place;
        @place = @call[1, 2];
    }
    return "/no/" . join "|", @frames, "main @place";
}

sub mark {
    rmdir describe();
}

sub recurse {
    my $depth = shift;
    return $depth ? recurse($depth - 1) : [sort { mark() } 1, 2];
}

package Shop::Order {
    sub new { main::mark(); bless {} }
    sub total {
        if (@_) {
            main::mark();
        }
    }
}

mark();
recurse(20);
Shop::Order->new->total;
my $closure = sub { eval { mark() } };
$closure->();
for my $number (1 .. 30) {
    eval "#line $number same\nmark()";
    eval "#line 1 made-$number\nmark()";
}

if ($Config{useithreads} && eval { require threads }) {    # perl-base lacks the module
    $_->join for map { threads->create(\&mark) } 1 .. 3;
}
fork ? wait : mark();
