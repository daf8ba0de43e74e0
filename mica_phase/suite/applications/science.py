"""Simulation, bioinformatics and codecs, with fused multiply-add, threads and data beyond the last cache."""

from ..generators import biology, media, problems
from ..inputs import built, generated, script, shell
from ..workload import Family

_BASES = 10_000_000
_GENOME = generated(problems.genome, "fa", bases=_BASES)
_SMALL_GENOME = generated(problems.genome, "fa", bases=2_000_000)
_SHORT_READS = generated(biology.reads, "fq", bases=2_000_000, count=3_000, length=100)
_LONG_READS = generated(biology.reads, "fq", bases=_BASES, count=1_500, length=3_000)
_PHOTO = generated(media.photo, "ppm", width=1920, height=1280)
_VIDEO = generated(media.video, "y4m", width=640, height=360, frames=30)
_TWO_THREADS = {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"}
_MPI_ALONE = {
    "OMPI_MCA_ess_singleton_isolated": "1",
    "OMPI_MCA_btl": "self",
    "OMPI_MCA_pml": "ob1",
}  # no daemon or network
_PROTEINS = generated(problems.proteins, "fa", count=300, families=30)
_ALIGNED_READS = built(
    "reads.bam",
    'minimap2 -ax sr {} {} | samtools sort -o "$OUT"',
    _SMALL_GENOME,
    generated(biology.reads, "fq", bases=2_000_000, count=10_000, length=100),
)

_WATER = built(
    "water.tpr",
    'cd "$(dirname "$OUT")" && gmx solvate -cs spc216.gro -box 2.5 -o water.gro && cp ../{} water.top && '
    'echo SOL "$(grep -c OW water.gro)" >> water.top && gmx grompp -f ../{} -c water.gro -p water.top -o "$OUT"',
    script("water.top"),
    script("water.mdp"),
)

SCIENCE_AND_MEDIA = (
    # Without -reprod, FFTW tries its methods against the clock, and so does less work under an engine.
    Family("gromacs", "gromacs").workload(
        "gromacs", "gmx -quiet -nobackup mdrun -nt 1 -pin off -reprod -deffnm gromacs.out -s {}", _WATER
    ),
    Family("octave", "octave").workload("octave", "octave-cli -qf {}", script("poisson.m"), is_long=True),
    Family("fasttree", "fasttree").workload(
        "fasttree",
        "fasttree -quiet -nt -gtr -nosupport {}",
        generated(biology.aligned_genes, "fa", species=20, length=500),
    ),
    Family("raxml", "raxml").workload(
        "raxml",
        "raxmlHPC -f E -m GTRGAMMA -p 1 -n out -s {}",
        generated(biology.aligned_genes, "fa", species=12, length=600),
        reset=shell("rm -f RAxML_*.out"),
    ),
    Family("minimap2", "minimap2").workload("minimap2", "minimap2 -t2 -a {} {}", _GENOME, _LONG_READS, is_long=True),
    Family("bowtie", "bowtie2").workload(
        "bowtie2",
        "sh -c 'exec bowtie2-align-s --quiet -x $0/index -U $1' {} {}",
        built("bowtie", 'mkdir "$OUT" && bowtie2-build {} "$OUT/index"', _SMALL_GENOME),
        _SHORT_READS,
        needs=("bowtie2-align-s",),
    ),
    Family("jellyfish", "jellyfish").workload(
        "jellyfish", "jellyfish count -m 21 -s 32M -t 2 -o jellyfish.out {}", _SMALL_GENOME, is_long=True
    ),
    Family("kallisto", "kallisto").workload(
        "kallisto", "kallisto index -i kallisto.out {}", generated(problems.genome, "fa", bases=800_000), is_long=True
    ),
    Family("imagemagick", "imagemagick").workload(
        "imagemagick", "convert {} -resize 40% -unsharp 0x1 ppm:-", _PHOTO, env=_TWO_THREADS
    ),
    Family("vips", "libvips-tools").workload("vips", "vips sharpen {} vips.ppm", _PHOTO, env={"VIPS_CONCURRENCY": "2"}),
    Family("jpegxl", "libjxl-tools").workload(
        "cjxl", "cjxl --quiet --num_threads=0 {} cjxl.jxl", generated(media.photo, "ppm", width=640, height=480)
    ),
    Family("vpx", "vpx-tools").workload(
        "vpxenc", "vpxenc -q --codec=vp9 --threads=1 --good --cpu-used=4 --passes=1 --limit=8 --ivf -o - {}", _VIDEO
    ),
    Family("ffmpeg", "ffmpeg").workload(
        "ffmpeg", "ffmpeg -v error -nostdin -threads 1 -i {} -vf hqdn3d -threads 1 -c:v mpeg4 -bf 2 -f m4v -", _VIDEO
    ),
    Family("lammps", "lammps").workload("lammps", "lmp -log none -in {}", script("melt.lammps"), env=_MPI_ALONE),
    Family("freefem", "freefem++").workload("freefem", "FreeFem++-nw -v 0 {}", script("heat.edp")),
    Family("samtools", "samtools minimap2").workload(
        "samtools", "samtools mpileup -f {} {}", _SMALL_GENOME, _ALIGNED_READS, needs=("minimap2",)
    ),
    Family("vsearch", "vsearch").workload(
        "vsearch",
        "vsearch --quiet --threads 2 --id 0.9 --cluster_fast {} --centroids vsearch.out",
        generated(biology.aligned_genes, "fa", species=300, length=600),
    ),
    Family("diamond", "diamond-aligner").workload(
        "diamond", "diamond blastp --quiet --threads 2 -q {} -d {}", _PROTEINS, _PROTEINS
    ),
    Family("svt-av1", "svt-av1").workload("svt-av1", "SvtAv1EncApp --preset 10 --lp 2 -i {} -b svt-av1.ivf", _VIDEO),
    Family("pngquant", "pngquant imagemagick").workload(
        "pngquant",
        "pngquant -",
        stdin=built("photo.png", 'convert {} "$OUT"', generated(media.photo, "ppm", width=640, height=480)),
        needs=("convert",),
    ),
    Family("rubberband", "rubberband-cli").workload(
        "rubberband",
        "rubberband -q --no-threads -t 1.2 -p 2 {} rubberband.wav",
        generated(media.music, "wav", seconds=6),
    ),
)
