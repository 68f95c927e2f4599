"""Which files in a folder are recordings. Kept apart so that listing a corpus needs no numpy."""

_SOUND = (
    ".aac .ac3 .aif .aifc .aiff .amr .ape .au .awb .bwf .caf .eac3 .flac .m4a .m4b .m4r .mka .mp2 "
    ".mp3 .mpga .nist .oga .ogg .opus .ra .rf64 .sph .spx .tta .w64 .wav .wave .weba .wma .wv"
)
_VIDEO = (
    ".3g2 .3gp .3gpp .asf .avi .dv .f4v .flv .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ogv "
    ".qt .rm .rmvb .ts .vob .webm .wmv"
)
AUDIO_SUFFIXES = frozenset(_SOUND.split() + _VIDEO.split())
