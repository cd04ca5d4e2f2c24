# Counts the words of made-up texts.
$| = 1;
for my $step (1 .. 3000) {
    my %counts;
    $counts{$_}++ for split ' ', join ' ', map { 'word' . int rand 500 } 1 .. 500 + rand 2000;
    print scalar(grep { $_ > 2 } values %counts), "\n";
}
