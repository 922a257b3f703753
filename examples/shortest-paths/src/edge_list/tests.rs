//! Edge lists as networkx, KONECT, pandas, Gephi, NumPy and spreadsheets write them.

use crate::edges::Edges;
use crate::read;

const PATH: &str = "1>2:3 2>3:0.5";

/// Each edge as `from>to:weight`, or with `=` if it goes both ways, and then any notes; or the error.
fn read_into(edges: Edges, text: &str) -> String {
    let mut edges = match read::graph(text.as_bytes(), "", edges) {
        Ok(edges) => edges,
        Err(error) => return format!("{error:#}"),
    };
    let (arrow, notes) =
        (if edges.symmetric { '=' } else { '>' }, std::mem::take(&mut edges.notes));
    let (numbers, pairs, weights) = edges.into_parts();
    let edges = pairs.iter().enumerate().map(|(index, pair)| {
        let [from, to] = pair.map(|id| numbers[id as usize]);
        let weight = weights.get(index).map_or(String::new(), |weight| format!(":{weight}"));
        format!("{from}{arrow}{to}{weight}")
    });
    Vec::from_iter(edges.chain(notes.iter().map(|note| format!("({note})")))).join(" ")
}

fn unweighted(text: &str) -> String {
    read_into(Edges::new(false, None), text)
}

fn weighted(text: &str) -> String {
    read_into(Edges::new(true, None), text)
}

fn weighted_by(name: &str, text: &str) -> String {
    read_into(Edges::new(false, Some(name.to_owned())), text)
}

#[track_caller]
fn assert_starts(outcome: String, start: &str) {
    assert!(outcome.starts_with(start), "{outcome}");
}

#[test]
fn networkx_attributes_give_the_weight() {
    for text in [
        "1 2 {'weight': 3}\n2 3 {'weight': 5e-01} # last\n",
        "1 2 {'weight': np.int64(3)}\n2 3 {'weight': np.float64(0.5)}\n",
        "1,2,{'a': 1, 'weight': '3'}\n2\t3\t{\"weight\": Decimal('0.5'), \"b\": [1, 2]}\n",
        "1 2 {'weight': 3, 'inner': {'weight': 9}, 'colour': ' #ff0 % x'}\n\
         2 3 {u'weight': 0.5, 'name': \"it's }, 'weight': 9\", 'day': datetime.date(2020, 1, 2)}",
        r#"1 2 {'q': 'é\'"\\', 'weight': 3, 7: {1, 2}, 'o': <object object at 0x7f>}
           2 3 0.5 # {'weight': 9}"#,
    ] {
        assert_eq!(weighted(text), PATH, "{text}");
        assert_eq!(unweighted(text), "1>2 2>3", "{text}");
    }
    assert_eq!(unweighted("1 2 {}\n2 3 {'weight': None}\n"), "1>2 2>3");
    assert_eq!(weighted_by("km", "1 2 {'weight': 9, 'km': 3}\n2 3 {'km': 0.5}"), PATH);
}

#[test]
fn a_missing_networkx_weight_is_one_unless_all_are_missing() {
    let outcome = weighted("1 2 {}\n2 3 {'weight': 4}");
    assert_eq!(outcome, "1>2:1 2>3:4 (1 edge(s) lack \"weight\", and weigh 1 as in networkx)");
    assert_starts(weighted("1 2 {'km': 3}\n2 3 {}"), "no edge has the attribute \"weight\"");
}

#[test]
fn damaged_networkx_attributes_are_refused() {
    for (text, start) in [
        ("1 2 {'weight': 3", "line 1: the edge's attributes have an unclosed"),
        ("1 2 {'weight': 3} 2 3 {}", "line 1: \"2 3 {}\" follows"),
        ("1 2 {3}", "line 1: \"3\" is no `name: value`"),
        ("1 {}", "line 1: expected two vertices"),
        ("1 2 {'weight': Fraction(1, 2)}", "line 1: the weight \"Fraction(1, 2)\" is not a number"),
        ("1 2 {'weight': np.float64(-1.0)}", "line 1: the weight \"-1.0\" is negative"),
    ] {
        assert_starts(weighted(text), start);
    }
}

#[test]
fn a_first_comment_says_whether_the_graph_is_directed() {
    assert_eq!(unweighted("# Undirected graph: a.txt\n# FromNodeId\tToNodeId\n1\t2"), "1=2");
    assert_eq!(unweighted("% sym unweighted\n% 2 3 3\n1 2 \n2\t3\n"), "1=2 2=3");
    assert_eq!(unweighted("\u{feff}\r\n%sym\r\n1 2"), "1=2");
    assert_eq!(weighted("% asym posweighted\n1 2  3 1082008561\n2 3 .5 1.08e9"), PATH);
    for comment in ["% symbols", "# sym", "% title\n% sym unweighted"] {
        assert_eq!(unweighted(&format!("{comment}\n1 2")), "1>2", "{comment}");
    }
    assert_starts(unweighted("% bip unweighted\n1 1"), "line 1: a bipartite KONECT file");
    assert_starts(
        unweighted("% sym dynamic\n1 2 +1 7\n1 2 -1 8"),
        "line 3: this line of a dynamic",
    );
    assert_starts(unweighted("% sym positive\n1 2 1 7 8"), "line 2: expected `from to [weight]`");
}

#[test]
fn columns_go_by_their_names() {
    for text in [
        "weight,to,from,label\n3,2,1,a\n0.5,3,2,\n,,,\n",
        "\"Label\";\"DST\";\"SRC\";\"Weight\"\n\"a; \"\"b\"\"\";2;1;3\nNo. #1, 5 %;\"3\";2;0.5 # c",
        ",source,target,weight\n0,1,2,3\n1,2,3,0.5\n",
        "\tsource\ttarget\tname\tweight\n0\t1\t2\tHigh St\t3\n1\t2\t3\t\t0.5\n",
        "name  target source weight\n\"High St\"  2 1 3 # a\n# b\nx 3 2 0.5",
        "to,note,from,weight\n2,\"a\n\n# \"\"b\"\"\n3,x,4,5\nc\",1,3\n3,5\" pipe,2,0.5",
        "start,end,From Node,to_node_id,source,cost,weight\n7,8,1,2,x,9,3\n7,8,2,3,y,9,0.5",
        "id,tag,from,to,weight,name\n, #a from x to y,1,2,3,\n, #b,2,3,0.5,",
        "#,to,from,weight\n1,2,1,3\n2,3,2,0.5",
        "v|u|weight\n2|1|3\n3|2|0.5",
        "sep=;\nYear;2024\nRoads from A to B\n\nfrom;to;weight\n1;2;3\n2;3;0.5",
        "# weight to from\n3.000e+00 2.000e+00 1.000e+00\n0.5 3.0 2.0",
        "# roads from here\n# edges from to\n1 2 3\n2 3 0.5",
    ] {
        assert_eq!(weighted(text), PATH, "{text}");
        assert_eq!(unweighted(text), "1>2 2>3", "{text}");
    }
    assert_eq!(unweighted("target source\n1 2"), "2>1");
    assert_eq!(unweighted("from,to,label\n1,2,#ff0\n2,3"), "1>2 2>3");
    let gephi = "Source,Target,Type,Id,Label,Weight\n1,2,Undirected,0,,3\n2,3,Directed,1,,4";
    assert_eq!(weighted(gephi), "1>2:3 2>1:3 2>3:4");
}

#[test]
fn a_weight_of_another_name_is_noted_or_chosen() {
    let noted = |name| format!("1>2:3 (the weights are those of the column \"{name}\")");
    assert_eq!(weighted("km,from,to\n3,1,2"), noted("km"));
    assert_eq!(weighted("from,to,id,cost\n1,2,9,3"), noted("cost"));
    let two = "from,to,km,Minutes\n1,2,9,3";
    assert_starts(weighted(two), "line 2: the header has \"km\", \"Minutes\" beside the vertices");
    assert_eq!(weighted_by("minutes", two), "1>2:3");
    assert_starts(weighted_by("hours", two), "line 2: the header has no column \"hours\"");
    assert_starts(weighted(",from,to\n0,1,2"), "line 2: the header has no column of weights");
    for text in ["1 2 3", "p sp 2 1\na 1 2 3"] {
        assert_starts(weighted_by("km", text), "line 1: --weight needs a header");
    }
}

#[test]
fn a_doubtful_header_or_row_is_refused() {
    for (text, start) in [
        ("from,to,source,target\n1,2,3,4", "line 1: several columns are named like"),
        ("from,to,to\n1,2,3", "line 1: several columns are named like"),
        ("a,b\n1,2\nfrom,to\n3,4", "line 1: \"a,b\" is neither an edge"),
        ("ann bob\nbob cy", "line 1: \"ann bob\" is neither an edge"),
        ("to,from,weight\n1,2,0,5", "line 2: it has 4 fields, but the header has 3"),
        ("id from to weight\n1 2 3", "line 2: it has 3 fields, but the header has 4"),
        ("weight\tfrom\tto\n1\t\t3", "line 2: \"\" is not a vertex number"),
        ("from,to,id,weight\n1,2,3,", "line 2: the edge has no weight"),
        ("tag,from,to,weight\n#a,1,2,", "line 2: this may be a comment or an edge"),
        ("from,to,weight,name\n1,2,3,\"a\n2,3,4,b", "line 2: a quote is never closed"),
        ("from,to,weight,name\n1,2,3,\"a\n2,3,4,\"b\"", "line 2: field 4 has a stray quote"),
        ("1.23457E+11 2 3", "line 1: \"1.23457E+11\" is not a vertex number"),
        ("1.000 2 3", "line 1: \"1.000\" is not a vertex number"),
        ("1.5 2 3", "line 1: \"1.5\" is not a vertex number"),
    ] {
        assert_starts(weighted(text), start);
    }
}
