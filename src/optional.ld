/* Moves the code of optional features to a section of its own.

   The kernel maps a program's code in pieces of 64 KiB or more, so code that never runs is resident
   too wherever it lies between code that does. The patterns match mangled names: `_ZN6rustls` begins
   a function of that crate, and `$LT$rustls..` is in a trait's method for one of its types. A function
   that no pattern names stays in .text. */
SECTIONS {
  .text.optional : {
    /* First, those of which a little always runs. */
    *(.text.*6events7catalog* .text.*6source3bpf* .text.*6source7resctrl* .text.*..source..resctrl..*)
    *(.text.*6source4rdma* .text.*..source..rdma..* .text.*6source3shm* .text.*..source..shm..*)
    *(.text.*exporter8workload* .text.*6compat6vendor*)
    /* Pushes. */
    *(.text.*6output4push* .text.*..output..push..* .text.*6config4push* .text.*push_window*)
    /* The status page. */
    *(.text.*3web6status* .text.*..web..status..* .text.*6output7summary* .text.*..output..summary..*)
    /* Closures that run once and channels, most of which serve optional features. */
    *(.text.*vtable.shim* .text.*4once4Once9call_once* .text.*4cell4once* .text.*4mpmc*Sender* .text.*4mpmc*Receiver*)
    /* Sorting a long list. */
    *(.text.*5slice4sort6stable* .text.*5slice4sort8unstable* .text.*smallsort*sort[48]* .text.*smallsort*small_sort*)
    *(.text.*4sort6shared5pivot*)
    /* Taking keys out of a tree. */
    *(.text.*btree*BalancingContext* .text.*5btree6remove* .text.*5btree3fix*)
    /* Commands other than `serve`. */
    *(.text.*3cli5check* .text.*3cli6doctor* .text.*3cli6verify* .text.*3cli4once* .text.*3cli3job*)
    *(.text.*3cli6events* .text.*3cli7convert* .text.*3cli7capture* .text.*3cli4grid* .text.*..cli..[cdjotv]*)
    *(.text.*3cli3top* .text.*ratatui* .text.*termion* .text.*unicode_*)
    *(.text.*_ZN3tar* .text.*$LT$tar..*)
    /* Messages on errors, and kinds of channel that nothing makes. */
    *(.text.*annotate_snippets* .text.*backtrace_rs* .text._R*5gimli4read* .text._R*14rustc_demangle2v0*)
    *(.text.*clap_builder6output* .text.*clap_builder5error* .text.*4mpmc4zero* .text.*4mpmc5array*)
    *(.text.*flt2dec*6dragon*)
    /* Following a config file or a lock, and starting other programs. */
    *(.text.*6notify7inotify* .text.*4host5watch* .text.*6daemon4lock* .text.*3sys7process*)
    /* Other tools' formats. */
    *(.text.*6compat6likwid* .text.*6compat9collector* .text.*6compat10group_sets9add_group* .text.*..compat..*)
    *(.text.*serde_json* .text.*inflate* .text.*GzDecoder* .text.*Decompress* .text.*toml_writer*)
    *(.text.*serde_core..de..impls..OptionVisitor* .text.*serde_core2de5impls*)
    /* The web config, TLS and requests to other servers. */
    *(.text.*saphyr* .text.*granit* .text.*3web6config* .text.*$LT$hwperf_exporter..web..config..document*)
    *(.text.*_ZN6rustls* .text.*_$LT$rustls..* .text.*webpki* .text.*x509* .text.*asn1_rs* .text.*der_parser*)
    *(.text.*_ZN4ring* .text.*$LT$ring..* .text.*bcrypt* .text.*blowfish* .text.*_ZN3nom* .text.*encoding_rs*)
    *libring-*(.text .text.*) *libring-*:*(.text .text.*)
    *(.text.*4host4http* .text.*..host..http..* .text.*hyper6client* .text.*hyper..client*)
    *(.text.*_$LT$hwperf_exporter..workload..kube..* .text.*tokio_rustls* .text.*native_certs*)
    /* In a static build, what glibc has for locales, printf, long floats, host names and plug-ins. */
    *libc.a:*gconv*(.text) *libc.a:*locale*(.text) *libc.a:*gettext*(.text) *libc.a:loadmsgcat*(.text)
    *libc.a:*printf*(.text) *libc.a:w*ops.o(.text) *libc.a:strto[fd]*(.text) *libc.a:strtold*(.text)
    *libc.a:getaddrinfo*(.text) *libc.a:res_*(.text) *libc.a:ns_*(.text) *libc.a:dns-*(.text)
    *libc.a:nscd_*(.text) *libc.a:files-*(.text) *libc.a:*_r.o(.text) *libc.a:ifaddrs*(.text)
    *libgcc_eh.a:*(.text .text.*)
    /* Its string functions for CPUs without AVX2. */
    *libc.a:*-sse*(.text .text.*) *libc.a:*-ssse*(.text .text.*)
  }
} INSERT AFTER .text;

/* The same for large tables: those of old text encodings, and of elliptic curves. */
SECTIONS {
  .rodata.optional : {
    *(.rodata.*11encoding_rs4data* .rodata.ecp_nistz256_precomputed .rodata.ring_core_*)
  }
} INSERT AFTER .rodata;
