# cmake -DOUTPUT=FILE.c -DFILES=A.conf|B.conf -P embed.cmake
#
# Writes the tables of builtin.h. Being a script, it also serves when cross-compiling.
cmake_minimum_required(VERSION 3.18)

# Gives the items of a file, without comments, each on one line.
function(read_items file variable)
    file(READ "${file}" text)
    string(REGEX REPLACE "([;#]|//)[^\n]*|/\\*([^*]|\\*+[^*/])*\\*+/" "" text "${text}")
    string(REGEX REPLACE "[ \t\r]+" " " text "${text}")
    string(REGEX REPLACE "[ \n]*\n([ )])" "\\1" text "${text}")
    # A built-in struct can name itself without having been declared.
    string(REGEX REPLACE "typedef [^ =]+ ?= ?struct ?\n" "" text "${text}\n")
    string(REGEX REPLACE " *\n[ \n]*" "\n" text "${text}")
    string(STRIP "${text}" text)
    string(REPLACE "\n" ";" text "${text}")
    set(${variable} "${text}" PARENT_SCOPE)
endfunction()

# Turns each parenthesis, with all that is in it, into "@".
function(fold_parentheses text variable)
    set(before "")
    while(NOT "${text}" STREQUAL "${before}")
        set(before "${text}")
        string(REGEX REPLACE "\\([^();]*\\)" "@" text "${text}")
    endwhile()
    set(${variable} "${text}" PARENT_SCOPE)
endfunction()

set(name "[A-Za-z0-9_:.$]+")
set(records "")
string(REPLACE "|" ";" FILES "${FILES}")
foreach(file IN LISTS FILES)
    set(abi "~")
    if(file MATCHES "/sysdeps/linux/[^/]+/prototypes/([^/]+)\\.conf$")
        set(abi ${CMAKE_MATCH_1})
    endif()
    read_items("${file}" items)
    fold_parentheses("${items}" outlines)
    set(own "")
    foreach(item outline IN ZIP_LISTS items outlines)
        if(outline MATCHES "^typedef (${name}) ?=")
            list(APPEND own "t${CMAKE_MATCH_1} ${abi} ${item}")
        elseif(outline MATCHES "^group (${name}) ?=")
            list(APPEND own "g${CMAKE_MATCH_1} ${abi} ${item}")
        elseif(outline MATCHES "^alias (${name}) ?=")
            list(APPEND own "f${CMAKE_MATCH_1} ${abi} ${item}")
        elseif(outline MATCHES "(${name}) ?@$")
            list(APPEND own "f${CMAKE_MATCH_1} ${abi} ${item}")
        else()
            message(FATAL_ERROR "${file}: not a prototype, typedef, alias or group: ${item}")
        endif()
    endforeach()
    list(APPEND records ${own})
endforeach()
list(SORT records)

set(offset 0)
set(offsets "")
foreach(record IN LISTS records)
    string(APPEND offsets "${offset},\n")
    string(LENGTH "${record}" length)
    math(EXPR offset "${offset} + ${length} + 1")
endforeach()
list(LENGTH records count)
list(JOIN records "\\0\"\n\"" text)
file(WRITE "${OUTPUT}" "#include \"proto/builtin.h\"
const char builtin_records[] = \"${text}\";
const uint32_t builtin_offsets[] = {${offsets}${offset}};
const size_t builtin_count = ${count};
")
