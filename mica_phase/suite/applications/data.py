"""Data frames, learning, storage, and tools that mostly work on files."""

from ..generators import documents, media, text
from ..inputs import built, generated, repeated, script, shell
from ..workload import Family
from .common import LOG, notes

_PYTHON = "/usr/bin/python3 -BP"
_PYTHON_PACKAGES = "/usr/lib/python3/dist-packages"
_SALES = generated(documents.sales, "csv", rows=2_000_000)
_NOTES = notes(files=10_000, lines=40)
_EDITED_LOG = built("edited.log", 'awk "NR % 97 && !/ 500 /" {} > "$OUT"', LOG)

_NUMPY = Family("numpy", "python3-pandas")

DATA_AND_FILES = (
    _NUMPY.workload(
        "pandas",
        f"{_PYTHON} {{}} {{}}",
        script("sales.py"),
        _SALES,
        needs=(f"{_PYTHON_PACKAGES}/pandas",),
        is_long=True,
    ),
    _NUMPY.workload(
        "sklearn",
        f"{_PYTHON} {{}}",
        script("forest.py"),
        package="python3-sklearn",
        needs=(f"{_PYTHON_PACKAGES}/sklearn",),
        is_long=True,
    ),
    Family("r", "r-cran-data.table").workload(
        "data-table",
        "Rscript --vanilla {} {}",
        script("sales.R"),
        _SALES,
        needs=("/usr/lib/R/site-library/data.table",),
        is_long=True,
    ),
    Family("datamash", "datamash").workload(
        "datamash",
        "datamash -t, -H mean 4 median 4 sstdev 3 countunique 1",
        stdin=generated(documents.sales, "csv", rows=200_000),
    ),
    Family("xgboost", "xgboost").workload(
        "xgboost",
        "xgboost {}",
        built(
            "xgboost.conf",
            '{ echo data={}?format=libsvm; cat {}; } > "$OUT"',
            generated(documents.labelled_points, "svm", count=20_000, axes=20),
            script("xgboost.conf"),
        ),
        env={"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"},
    ),
    Family("fasttext", "fasttext").workload(
        "fasttext",
        "fasttext skipgram -input {} -output fasttext.out -thread 1 -epoch 1 -bucket 100000 -verbose 0",
        generated(text.prose, "txt", lines=3_000),
    ),
    Family("rocksdb", "rocksdb-tools").workload(
        "rocksdb",
        "db_bench --benchmarks=fillrandom,flush,readrandom --num=20000 --seed=1 --compression_type=none "
        "--db=rocksdb.out",
        reset=shell("rm -rf rocksdb.out"),
    ),
    Family("xapian", "xapian-examples").workload(
        "xapian",
        "/usr/lib/xapian-examples/examples/simpleindex xapian.out",
        stdin=generated(text.markdown, "md", lines=2_500),
        reset=shell("rm -rf xapian.out"),
    ),
    Family("git", "git").workload(
        "git",
        "git --git-dir git.out --work-tree {} -c core.compression=0 add .",
        notes(files=3_000, lines=40),
        reset=shell("rm -rf git.out && git init -q --bare git.out"),
    ),
    Family("tar", "tar").workload("tar", "tar -cf tar.out {}", _NOTES, reset=shell("rm -f tar.out")),
    Family("rsync", "rsync").workload(
        "rsync",
        "rsync --no-whole-file --ignore-times {} rsync.out",
        _EDITED_LOG,
        reset=shell("cp {} rsync.out", LOG),
    ),
    Family("diff", "diffutils").workload("diff", "sh -c 'diff $0 $1; test $? = 1' {} {}", LOG, _EDITED_LOG),
    Family("make", "make").workload("make", "make -s -j1 -f {}", script("copies.mk"), reset=shell("rm -rf make.out")),
    Family("xdelta", "xdelta3").workload("xdelta", "xdelta3 -c -S none -s {} {}", LOG, _EDITED_LOG),
    Family("par2", "par2").workload(
        "par2",
        "par2 create -q -t1 -r5 -b200 par2.out.par2 {}",
        repeated(generated(media.photo, "ppm", width=1920, height=1280), times=2),
        reset=shell("rm -f par2.out.*"),
    ),
    Family("squashfs", "squashfs-tools").workload(
        "mksquashfs",
        "mksquashfs {} squashfs.out -quiet -no-progress -noappend -processors 2 -mem 128M "
        "-comp lzo -Xalgorithm lzo1x_1",
        _NOTES,
    ),
    Family("e2fsprogs", "e2fsprogs").workload(
        "mke2fs",
        "/usr/sbin/mke2fs -q -t ext4 -d {} mke2fs.out 64M",
        notes(files=3_000, lines=40),
        reset=shell("rm -f mke2fs.out"),
    ),
    Family("subversion", "subversion").workload(
        "svn",
        "sh -c 'exec svn import -q -m Notes $0 file://$PWD/svn.out' {}",
        notes(files=300, lines=60),
        reset=shell("rm -rf svn.out && svnadmin create svn.out"),
    ),
    Family("kyotocabinet", "kyotocabinet-utils").workload(
        "kyotocabinet", "kctreetest order -rnd kyotocabinet.out 100000", reset=shell("rm -f kyotocabinet.out")
    ),
    Family("sentencepiece", "sentencepiece").workload(
        "sentencepiece",
        "spm_train --input {} --model_prefix sentencepiece.out --vocab_size 1000 --num_threads 2",
        generated(text.prose, "txt", lines=1_500),
    ),
    Family("gdal", "gdal-bin").workload(
        "gdal",
        "gdal_translate -q -r cubic -outsize 130% 130% -co TILED=YES {} gdal.tif",
        generated(media.photo, "ppm", width=1920, height=1280),
        reset=shell("rm -f gdal.tif"),
    ),
    Family("jdupes", "jdupes").workload("jdupes", "jdupes -q -r {}", _NOTES),
)
