# shellcheck shell=sh
# What Apache's examples and Howdah's must both print. The caller defines `example ARG…`, which runs
# one, `upload FILE…` and `download FOLDER`, and sets $REPOSITORY.
export LC_ALL=C

# Runs an example whose output folder is $1, and shows each part file through the command $2.
show() {
    folder=$1 filter=$2
    shift 2
    printf '\n== %s\n' "$*"
    example "$@" >stdout
    download "$folder"
    for part in "$folder"/part-*; do
        printf '%s\n' "-- $part"
        $filter <"$part"
    done
}

cp "$REPOSITORY/LICENSE" text
cp "$REPOSITORY/formats/tests/hadoop/recorded/block-gzip.seq" sequence
printf 'caf\303\251 caf\351 <b>x_1\r\nab\rab ab\r\n\n a.b\tAb' >odd
printf '3 9\n-2 5\n3 -4\n\n7\n-2 1\n3 9\n12 0\n' >pairs
printf 'a\t1\nb\t2\tmore\nb\t3\nd\t"4\n' >left
printf 'b\tx\nb\ty\nc\tz\nd\tw\n' >right
printf 'pear\t3\napple\t1\tred\nfig\n\303\251\t2\nZed\t9\n' >fruit
upload text sequence odd pairs left right fruit

show words cksum wordcount -D mapreduce.job.reduces=3 text words
show secondary cat secondarysort -D mapreduce.job.reduces=2 pairs secondary

# Hadoop leaves the order of a key's values open, so output that shows it is sorted.
number=0
for regex in '[Ll]icens\w*' '^\s*\d+\.' '\w+$' '\bco[a-z]{9,}\b'; do
    show "grep$((number += 1))" sort grep text "grep$number" "$regex"
done
show group sort grep text group '"(\p{Upper})(\w+)"' 2
for regex in 'caf.' '\w+' '^ab|b$' '[^ ]+' 'b*' 'x*' '\Qa.b\E|\<b\>' '\Aa.'; do
    show "grep$((number += 1))" sort grep odd "grep$number" "$regex"
done

io=org.apache.hadoop.io
pairs_in=org.apache.hadoop.mapreduce.lib.input.KeyValueTextInputFormat
text_out=org.apache.hadoop.mapreduce.lib.output.TextOutputFormat
show sorted cat sort -r 2 -inFormat $pairs_in -outFormat $text_out -outKey $io.Text -outValue $io.Text fruit sorted
show numbers cksum sort -r 2 -outFormat $text_out -outKey $io.IntWritable -outValue $io.Text sequence numbers
for op in inner outer; do
    show $op sort join -r 2 -joinOp $op -inFormat $pairs_in -outFormat $text_out -outKey $io.Text left right $op
done

# Hadoop's local runner would use one map, whatever it was told.
show made cksum teragen -D mapreduce.job.maps=1 1k made
grep -o 'CHECKSUM=[0-9]*' stderr | uniq
show tera cksum terasort made tera
show report cat teravalidate tera report
show few cksum teragen -D mapreduce.job.maps=1 6 few
show errors sort teravalidate few errors

for size in '1 1' '3 7' '4 250000'; do
    # shellcheck disable=SC2086
    example pi $size | grep -e Number -e Samples -e Estimated
done
