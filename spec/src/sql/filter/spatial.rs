//! Parsing of spatial predicates between a column and a literal.

use crate::sql::{Parser, Token};
use crate::{Crs, Filter, GeoBox, Literal, Result, Shape, SpatialRelation, SpatialTest, Type, Value};

impl Parser {
    /// Parses the arguments of `ST_Intersects`, `ST_Contains`, `ST_Within` or `ST_DWithin`, whose distance it reads.
    pub(super) fn parse_spatial_arguments(&mut self, relation: SpatialRelation) -> Result<Filter> {
        let is_literal_first =
            matches!(self.peek(0), Token::SingleQuotedString(_)) || *self.peek(1) == Token::LParen;
        let (term, mut predicate) = if is_literal_first {
            let predicate = self.parse_geo_literal(relation.swap())?;
            self.expect_symbol(",")?;
            (self.term()?, predicate)
        } else {
            let term = self.term()?;
            self.expect_symbol(",")?;
            (term, self.parse_geo_literal(relation)?)
        };
        if let SpatialRelation::DWithin(distance) = &mut predicate.relation {
            self.expect_symbol(",")?;
            *distance = self.parse_double()?;
        }
        Ok(Filter::Spatial(term, predicate))
    }

    fn parse_geo_literal(&mut self, relation: SpatialRelation) -> Result<SpatialTest> {
        if matches!(self.peek(0), Token::SingleQuotedString(_)) {
            return Ok(SpatialTest::new(relation, Shape::Wkt(self.string()?)));
        }
        type Arguments = fn(&mut Parser) -> Result<Shape>;
        let text: Arguments = |parser| parser.string().map(Shape::Wkt);
        let constructors: [(_, (Arguments, _)); 6] = [
            ("ST_GEOMFROMTEXT", (text, false)),
            ("ST_GEOGFROMTEXT", (text, true)),
            ("ST_GEOMFROMWKB", (Self::parse_wkb, false)),
            ("ST_GEOGFROMWKB", (Self::parse_wkb, true)),
            (
                "ST_POINT",
                (
                    |parser| parser.parse_doubles().map(|[x, y]| Shape::Wkt(format!("POINT ({x:?} {y:?})"))),
                    false,
                ),
            ),
            ("ST_MAKEENVELOPE", (Self::parse_envelope, false)),
        ];
        let (arguments, is_geography) =
            self.consume_one_of(&constructors).ok_or_else(|| self.expected("a geometry literal"))?;
        let (literal, crs) =
            self.parenthesized(|parser| Ok((arguments(parser)?, parser.parse_optional_crs()?)))?;
        let is_geography = if is_geography {
            Some(true)
        } else {
            (crs.is_some() && !matches!(literal, Shape::Envelope(_))).then_some(false)
        };
        Ok(SpatialTest {
            crs: crs.map(|crs| crs.as_str().into()),
            is_geography,
            ..SpatialTest::new(relation, literal)
        })
    }

    fn parse_wkb(&mut self) -> Result<Shape> {
        let start = self.position();
        match self.literal()? {
            Literal::Bytes(bytes) => Ok(Shape::Wkb(bytes)),
            _ => Err(self.error_at(start, "write WKB as X'0101...'")),
        }
    }

    fn parse_envelope(&mut self) -> Result<Shape> {
        self.parse_doubles()
            .map(|[xmin, ymin, xmax, ymax]| Shape::Envelope(GeoBox { xmin, ymin, xmax, ymax }))
    }

    /// Parses `, 4326` or `, 'EPSG:4326'` if either comes next.
    fn parse_optional_crs(&mut self) -> Result<Option<Crs>> {
        if !self.consume_symbol(",") {
            return Ok(None);
        }
        let is_srid = matches!(self.peek(0), Token::Number(..));
        Ok(Some(if is_srid { Crs::from_srid(self.unsigned()?) } else { Crs::new(&self.string()?) }))
    }

    fn parse_doubles<const N: usize>(&mut self) -> Result<[f64; N]> {
        let mut numbers = [0.0; N];
        for (index, number) in numbers.iter_mut().enumerate() {
            if index > 0 {
                self.expect_symbol(",")?;
            }
            *number = self.parse_double()?;
        }
        Ok(numbers)
    }

    fn parse_double(&mut self) -> Result<f64> {
        let start = self.position();
        match self.literal()?.to_value(&Type::Double) {
            Ok(Some(Value::Double(number))) => Ok(number),
            _ => Err(self.error_at(start, "expected a number")),
        }
    }
}
