# Writes log lines, splits them into nested hashes, and summarises them.
use strict;
use warnings;

my $rounds = int(8 * ($ENV{BENCH_SCALE} // 1)) || 1;
my $lines_per_round = 20000;
srand(1);

my $checksum = 0;
for (1 .. $rounds) {
    my @lines = map {
        sprintf 'user%d GET /shop/%s/%d status=%d bytes=%d',
            rand 3000, 'x' x rand 60, rand 500, 200 + rand 4, rand 100000
    } 1 .. $lines_per_round;
    my %visits;
    for my $line (@lines) {
        my ($user, $method, $path, @fields) = split / /, $line;
        push @{ $visits{$user} }, { path => $path, map { split /=/ } @fields };
    }
    for my $user (sort keys %visits) {
        $checksum += length join ',', map { "$_->{path}:$_->{bytes}" } @{ $visits{$user} };
    }
}
print "$checksum\n";
