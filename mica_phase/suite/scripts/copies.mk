# Starts a few short processes for each of many targets, as a build does.
all: $(addprefix make.out/,$(shell seq 25))

make.out/%:
	mkdir -p make.out
	echo $* | tr 0-9 a-j > $@
