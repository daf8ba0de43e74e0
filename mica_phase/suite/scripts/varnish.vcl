# It makes each page itself, and asks no other server.
vcl 4.1;
backend default none;
sub vcl_recv { return (synth(200)); }
